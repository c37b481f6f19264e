//! The two requests of the ssh-agent protocol that signing needs: list the keys, and sign.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use counterfoil_model::error::Result;

use super::KeyError;

const LIST_KEYS: u8 = 11;
const KEY_LIST: u8 = 12;
const SIGN: u8 = 13;
const SIGNATURE: u8 = 14;
const MAX_REPLY: usize = 1 << 20;
/// Long enough for a person to touch a hardware key or click "allow".
const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Agent {
    socket: UnixStream,
    key: Vec<u8>,
}

impl Agent {
    /// The agent at `SSH_AUTH_SOCK`, if it holds this key.
    pub fn with_key(key: Vec<u8>) -> Option<Self> {
        let socket = UnixStream::connect(std::env::var_os("SSH_AUTH_SOCK")?).ok()?;
        socket.set_read_timeout(Some(TIMEOUT)).ok()?;
        let agent = Self { socket, key };
        let list = agent.call(&[LIST_KEYS], KEY_LIST).ok()?;
        let mut rest = list.get(4..)?;
        loop {
            let (key, after_key) = take_string(rest)?;
            if key == agent.key {
                return Some(agent);
            }
            rest = take_string(after_key)?.1;
        }
    }

    /// The signature in SSH's wire form.
    pub fn sign(&self, data: &[u8]) -> Result<Vec<u8>> {
        let request = [&[SIGN][..], &string(&self.key), &string(data), &[0; 4]].concat();
        let reply = self.call(&request, SIGNATURE).map_err(KeyError::Agent)?;
        let (signature, _) = take_string(&reply).ok_or(KeyError::Agent(io::ErrorKind::InvalidData.into()))?;
        Ok(signature.to_vec())
    }

    fn call(&self, request: &[u8], expected: u8) -> io::Result<Vec<u8>> {
        let mut socket = &self.socket;
        socket.write_all(&string(request))?;
        let mut length = [0; 4];
        socket.read_exact(&mut length)?;
        let mut reply = vec![0; (u32::from_be_bytes(length) as usize).min(MAX_REPLY)];
        socket.read_exact(&mut reply)?;
        match reply.split_first() {
            Some((kind, body)) if *kind == expected => Ok(body.to_vec()),
            _ => Err(io::Error::other("it declined")),
        }
    }
}

fn string(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes()[..], bytes].concat()
}

fn take_string(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_be_bytes(*length) as usize)
}
