//! Reading and changing files: paths, encodings, edits, checkpoints and undo.
