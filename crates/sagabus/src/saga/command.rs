use std::marker::PhantomData;

/// What a saga and a participant agree on for one step. Both sides use the same constant.
///
/// ```
/// # use sagabus::Command;
/// # type Stay = (); type Booking = ();
/// const HOTEL: Command<Stay, Booking> = Command::new("BookHotel").compensate("CancelHotel");
/// ```
///
/// | message | data |
/// |---|---|
/// | `BookHotel`, `CancelHotel` | the request |
/// | `BookHotelSucceeded` | the response |
/// | `BookHotelRefused`, `BookHotelFailed`, `CancelHotelFailed` | `{"cause": …}` |
/// | `CancelHotelSucceeded` | none |
pub struct Command<Request, Response = ()> {
    pub(crate) protocol: Protocol,
    types: PhantomData<fn(Request) -> Response>,
}

impl<Request, Response> Command<Request, Response> {
    /// A command whose message has this type.
    pub const fn new(name: &'static str) -> Self {
        let protocol =
            Protocol { name, compensation: None, is_retriable: false, is_read_only: false };
        Self { protocol, types: PhantomData }
    }

    /// Names the message that undoes it.
    pub const fn compensate(mut self, name: &'static str) -> Self {
        self.protocol.compensation = Some(name);
        self
    }

    /// For a step after the pivot, which is asked for until it succeeds. Its participant takes a
    /// refusal as a failure, and does not remember it.
    pub const fn retriable(mut self) -> Self {
        self.protocol.is_retriable = true;
        self
    }

    /// For a step that changes nothing, such as a credit check, and so needs no compensation.
    pub const fn read_only(mut self) -> Self {
        self.protocol.is_read_only = true;
        self
    }
}

/// A command without its types.
#[derive(Clone, Copy)]
pub struct Protocol {
    pub name: &'static str,
    pub compensation: Option<&'static str>,
    pub is_retriable: bool,
    pub is_read_only: bool,
}

pub fn succeeded(name: &str) -> String {
    format!("{name}Succeeded")
}

pub fn refused(name: &str) -> String {
    format!("{name}Refused")
}

pub fn failed(name: &str) -> String {
    format!("{name}Failed")
}

/// The data of a refusal or a failure.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Cause {
    pub cause: String,
}
