//! Tests of the built executable, by topic. They are one test program, because each link costs time.

mod support;

mod changes;

mod finding;

mod shell;

mod spine;

mod tools;
