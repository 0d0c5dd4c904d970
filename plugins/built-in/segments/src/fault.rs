//! Why an operation failed, by what can be done about it.

pub enum Fault {
    /// Only a rebuild helps.
    Damaged(String),
    /// Trying again may help.
    Io(String),
    /// Only the user can help.
    Refused(String),
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Fault::Io(format!("cannot use the data folder: {error}"))
    }
}

impl From<postcard::Error> for Fault {
    fn from(error: postcard::Error) -> Self {
        Fault::Damaged(format!("a record is malformed: {error}"))
    }
}
