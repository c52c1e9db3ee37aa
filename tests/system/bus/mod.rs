//! The `sagabus` library by itself.
