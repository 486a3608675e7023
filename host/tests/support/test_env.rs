use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::SystemTime;

use tempfile::TempDir;

use super::{Client, CommandOutput, HttpServer, TOKEN, run_command};

const BINARY: &str = env!("CARGO_BIN_EXE_file-manager-mcp");

/// A cache directory in which all built-in components are compiled.
static SHARED_CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    let env = TestEnv::without_cache();
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
    fs::create_dir_all(&cache).unwrap();
    create_symlink(&cache, env.home.join("cache"));
    env.run(["compile"]).expect_success();
    cache
});

pub fn get_repository_path() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The directories of one test, which are deleted on drop. Methods take paths relative to `root`.
pub struct TestEnv {
    /// The parent of the other three, and the working directory of every command.
    pub temp_directory: PathBuf,
    /// The default root, named `box`.
    pub root: PathBuf,
    /// A sibling of the root, named `out`.
    pub outside_directory: PathBuf,
    /// `FILE_MANAGER_HOME`, named `home`.
    pub home: PathBuf,
    _cleanup_guard: TempDir,
}

impl TestEnv {
    /// Uses a cache that all tests share, so that each component is compiled once.
    pub fn new() -> Self {
        let env = Self::without_cache();
        create_symlink(&*SHARED_CACHE, env.home.join("cache"));
        env
    }

    /// Starts with the shared machine code, but shares no cached document with other tests.
    pub fn with_private_cache() -> Self {
        let env = Self::without_cache();
        fs::create_dir(env.home.join("cache")).unwrap();
        for entry in fs::read_dir(&*SHARED_CACHE).unwrap().flatten() {
            if entry.path().extension().is_some_and(|extension| extension == "cwasm") {
                create_symlink(entry.path(), env.home.join("cache").join(entry.file_name()));
            }
        }
        env
    }

    pub fn without_cache() -> Self {
        let cleanup_guard = tempfile::tempdir().unwrap();
        let temp_directory = dunce::canonicalize(cleanup_guard.path()).unwrap();
        let root = temp_directory.join("box");
        let outside_directory = temp_directory.join("out");
        let home = temp_directory.join("home");
        for directory in [&root, &outside_directory, &home.join("plugins")] {
            fs::create_dir_all(directory).unwrap();
        }
        Self { temp_directory, root, outside_directory, home, _cleanup_guard: cleanup_guard }
    }

    pub fn with_files<T: AsRef<[u8]>>(files: impl IntoIterator<Item = (&'static str, T)>) -> Self {
        let env = Self::new();
        for (path, content) in files {
            env.write(path, content);
        }
        env
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    pub fn link(&self, path: &str, target: &str) {
        create_symlink(target, self.path(path));
    }

    pub fn get_mtime(&self, path: &str) -> SystemTime {
        self.path(path).metadata().unwrap().modified().unwrap()
    }

    pub fn set_mtime(&self, path: &str, mtime: SystemTime) {
        let file = fs::File::options().write(true).open(self.path(path)).unwrap();
        file.set_modified(mtime).unwrap();
    }

    pub fn configure(&self, config: &str) {
        fs::write(self.home.join("config.toml"), config).unwrap();
    }

    /// Replaces the config. Landlock checks every ancestor at each `open`, which more than doubles
    /// the time of a test on a tree that is thousands of levels deep.
    pub fn disable_landlock(&self) {
        self.configure("[confinement]\nlandlock = false");
    }

    /// Builds a command for the server binary, whose stderr goes to [`Self::read_log`].
    pub fn command(&self) -> Command {
        let mut command = self.command_for(BINARY);
        // The locale affects which encoding is guessed.
        command.env_remove("LANGUAGE").env("LC_ALL", "en_GB.UTF-8");
        let log =
            fs::File::options().create(true).append(true).open(self.temp_directory.join("log"));
        command.stderr(log.unwrap());
        command
    }

    /// Builds a command for `program`, with the server's environment and its path in `$SERVER`.
    pub fn command_for(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(&self.temp_directory)
            .env("SERVER", BINARY)
            .env("FILE_MANAGER_TOKEN", TOKEN);
        command.env("FILE_MANAGER_HOME", &self.home).env("FILE_SANDBOX", &self.root);
        command
    }

    /// Runs `script` in the root, and asserts that it succeeds.
    #[track_caller]
    pub fn run_python(&self, script: &str, arguments: &[&str]) {
        let mut command = self.command_for(if cfg!(windows) { "python" } else { "python3" });
        command.current_dir(&self.root).args(["-c", script]).args(arguments);
        run_command(&mut command).expect_success();
    }

    pub fn read_log(&self) -> String {
        fs::read_to_string(self.temp_directory.join("log")).unwrap_or_default()
    }

    pub fn serve(&self) -> Client {
        self.serve_with([])
    }

    pub fn serve_with<const N: usize>(&self, arguments: [&str; N]) -> Client {
        let mut command = self.command();
        command.args(arguments);
        Client::start(command)
    }

    /// Starts a server whose user has the POSIX `locale`. Other systems ignore the environment.
    #[cfg(target_os = "linux")]
    pub fn serve_in_locale(&self, locale: &str) -> Client {
        let mut command = self.command();
        command.env("LC_ALL", locale);
        Client::start(command)
    }

    pub fn serve_http(&self) -> HttpServer {
        HttpServer::start(self.command())
    }

    pub fn run<const N: usize>(&self, arguments: [&str; N]) -> CommandOutput {
        run_command(self.command().args(arguments))
    }

    #[cfg(unix)]
    pub fn get_mode(&self, path: &str) -> u32 {
        std::os::unix::fs::MetadataExt::mode(&self.path(path).symlink_metadata().unwrap()) & 0o7777
    }

    #[cfg(unix)]
    pub fn set_mode(&self, path: &str, mode: u32) {
        let permissions = std::os::unix::fs::PermissionsExt::from_mode(mode);
        fs::set_permissions(self.path(path), permissions).unwrap();
    }
}

pub fn create_symlink(target: impl AsRef<Path>, link: PathBuf) {
    #[cfg(unix)]
    std::os::unix::fs::symlink(target, link).unwrap();
    #[cfg(windows)]
    {
        use std::os::windows::fs::{symlink_dir, symlink_file};
        let target: PathBuf = target.as_ref().components().collect();
        let is_directory = link.parent().unwrap().join(&target).is_dir();
        if is_directory { symlink_dir(target, link) } else { symlink_file(target, link) }.unwrap();
    }
}
