"""The stand-ins for slow imports give what the real modules give."""

import importlib
import json
import random
import shlex
import sys
import unittest

from support import COMPETITORS

sys.path.insert(0, str(COMPETITORS / "smolagents"))

from left_out import LeftOut
from matrix_quick import parse_json, shell_line


class Quick(unittest.TestCase):
    def test_json_is_read_as_the_standard_library_reads_it(self):
        for text in ['{"a": [1, 2.5, null, true, "\\u00e9\\n"]}', ' \n{"a": {}}\n', "1e3", '""']:
            self.assertEqual(repr(parse_json(text)), repr(json.loads(text)))

    def test_bad_json_gets_the_standard_librarys_error(self):
        for text in ["", "{", '{"a": 1} x', "[1,]", '"\n"']:
            with self.assertRaises(ValueError) as theirs:
                json.loads(text)
            with self.assertRaises(ValueError) as ours:
                parse_json(text)
            self.assertEqual(str(ours.exception), str(theirs.exception))

    def test_words_are_quoted_as_the_standard_library_quotes_them(self):
        seeded = random.Random(1)
        for _ in range(500):
            letters = "a/=,'\" $\né*"
            words = ["".join(seeded.choices(letters, k=seeded.randrange(4))) for _ in range(3)]
            self.assertEqual(shell_line(words), shlex.join(words))

    def test_a_package_that_is_left_out_fails_loudly_and_is_real_afterwards(self):
        sys.modules.pop("wave", None)
        with LeftOut(["wave"]):
            stand_in = importlib.import_module("wave")
        with self.assertRaisesRegex(RuntimeError, "left this class out"):
            stand_in.Error()
        self.assertIsInstance(importlib.import_module("wave").Error(), Exception)
