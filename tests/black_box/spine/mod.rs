//! Requests, programs, scheduling, reports and the two front doors.
