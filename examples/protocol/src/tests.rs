use std::time::Duration;

use super::*;

const REQUEST: &[u8] = b"\0\x01boot\0octet\0";

#[derive(Default)]
struct Recorder {
    sent: Vec<(u16, Vec<u8>)>,
    file: Vec<u8>,
}

impl Host for Recorder {
    fn send(&mut self, port: u16, parts: &[&[u8]]) {
        self.sent.push((port, parts.concat()));
    }

    fn store(&mut self, bytes: &[u8]) {
        self.file.extend(bytes);
    }
}

fn requested() -> (Client<'static, 'static>, Recorder) {
    let (mut client, mut host) = (Client::new(()), Recorder::default());
    client.fire(ClientEvent::Get("boot"), &mut host).unwrap();
    (client, host)
}

#[test]
fn a_file_arrives_whole_through_duplicates_silence_and_a_stranger() {
    let (mut client, mut host) = requested();
    let (first, last) = ([&[0, 3, 0, 1][..], &[7; BLOCK]].concat(), [0, 3, 0, 2, 8]);
    client.fire(decode(5000, &first).unwrap(), &mut host).unwrap();
    client.fire(decode(5000, &first).unwrap(), &mut host).unwrap_err();
    client.fire(decode(6000, &last).unwrap(), &mut host).unwrap();
    client.elapse(client.next_timeout().unwrap(), &mut host).unwrap();
    client.fire(decode(5000, &last).unwrap(), &mut host).unwrap();
    client.fire(decode(5000, &last).unwrap(), &mut host).unwrap();
    assert_eq!(client.elapse(Duration::from_secs(3), &mut host), Ok(ClientState::Done));

    let ack = |block| (5000, vec![0, 4, 0, block]);
    assert_eq!(host.sent, [(69, REQUEST.to_vec()), ack(1), (6000, vec![0, 5, 0, 5, 0]), ack(1), ack(2), ack(2)]);
    assert_eq!(host.file, [&[7; BLOCK][..], &[8]].concat());
}

#[test]
fn a_silent_server_is_asked_four_times() {
    let (mut client, mut host) = requested();
    client.elapse(Duration::from_secs(60), &mut host).unwrap();
    assert!(matches!(client.data(), ClientData::Failed { why: Failure::TimedOut }));
    assert_eq!(host.sent, vec![(69, REQUEST.to_vec()); 4]);
}

#[test]
fn the_servers_error_is_kept() {
    let (mut client, mut host) = requested();
    client.fire(decode(5000, b"\0\x05\0\x01no such file\0").unwrap(), &mut host).unwrap();
    assert!(matches!(client.data(), ClientData::Failed { why: Failure::Refused(1) }));
}
