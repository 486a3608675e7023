import tempfile
import unittest
from pathlib import Path

from app import count_words


class CountWordsTest(unittest.TestCase):
    def test_counts_words_on_all_lines(self) -> None:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "a.txt")
            path.write_text("one two\nthree")
            self.assertEqual(count_words(str(path)), "3 words")
