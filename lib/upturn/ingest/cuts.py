"""How a large file of rows is cut into pieces, for several tasks to parse.

A task reads the file's head, which settles the columns; then its own lines, with some more on each side. Those
before bring it into step if its first line is inside a quoted text, and those after finish its last row. It keeps only
the rows that begin on its own lines. With an overlap of 2 and pieces of 10 lines, piece 1 reads lines 1-2 and 9-22, and
keeps the rows that begin on lines 11-20.
"""

from typing import NamedTuple

# A record's `place` has its piece above this many bits.
PIECE_BITS = 40


class Cut(NamedTuple):
    piece_lines: int
    # The length of the head too.
    overlap: int

    def line(self, piece: int, number: int) -> int:
        """The line of the file that is a piece's `number`th."""
        return number + piece * self.piece_lines - 2 * self.overlap if piece and number > self.overlap else number

    def piece_of(self, line: int) -> int:
        return (line - 1) // self.piece_lines
