//! The catalogue, the pages and the generated API descriptions.
