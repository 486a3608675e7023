/* Preloaded into a server. On SIGUSR1 it makes system calls as that process, in the directories of a
 * TestEnv and on the loopback port in PROBE_PORT, and prints the errno of each to stderr. */

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int to_errno(int result) { return result < 0 ? errno : 0; }

static void make_system_calls(int signal_number) {
    char *arguments[] = {"box/program", NULL};
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(atoi(getenv("PROBE_PORT"))),
        .sin_addr = {htonl(INADDR_LOOPBACK)},
    };
    int client = socket(AF_INET, SOCK_STREAM, 0);
    pid_t child;
    dprintf(STDERR_FILENO, "write-inside=%d write-outside=%d write-read-only=%d read-outside=%d execute=%d connect=%d\n",
            to_errno(creat("box/new", 0600)),
            to_errno(creat("out/new", 0600)),
            to_errno(creat("docs/new", 0600)),
            to_errno(open("out/existing", O_RDONLY)),
            posix_spawn(&child, arguments[0], NULL, NULL, arguments, NULL),
            to_errno(connect(client, (struct sockaddr *)&address, sizeof address)));
}

__attribute__((constructor)) static void install_handler(void) { signal(SIGUSR1, make_system_calls); }
