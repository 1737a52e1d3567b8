//! Structs and arrays as the elements of buffers.

use pto_runtime::prelude::*;

use crate::oracle::{in_every_world, on_one_pe};

#[device(host)]
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Header {
    token: u32,
    expert: u16,
    flags: [u8; 2],
}

#[device(host)]
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Message<T: Element> {
    header: Header,
    scale: f32,
    ready: u32,
    payload: [T; 8],
}

#[device(host)]
impl Message<f16> {
    fn of(pe: u32, token: u32) -> Self {
        let header = Header { token, expert: pe as u16, flags: [1, token as u8] };
        let payload = std::array::from_fn(|i| f16::from_f32((i as u32 + token) as f32));
        Self { header, scale: 0.5, ready: 0, payload }
    }

    fn damp(&mut self, position: usize) {
        self.scale *= 3.0;
        self.payload[position] = -self.payload[position];
        self.header.flags.swap(0, 1);
    }
}

#[simt_vf]
fn fill(messages: Gm<Message<f16>>) {
    let i = thread_idx().x;
    messages[i] = Message::of(my_pe(), i);
    if i % 3 == 0 {
        messages[i].damp(i as usize % 8);
    }
}

fn filled(pe: u32, count: u32) -> Vec<Message<f16>> {
    let mut messages = Vec::from_iter((0..count).map(|i| Message::of(pe, i)));
    (messages.iter_mut().enumerate().step_by(3)).for_each(|(i, message)| message.damp(i % 8));
    messages
}

#[simt_vf]
fn send(inbox: Sym<Message<f16>>, outbox: Gm<Message<f16>>) {
    warp::put(inbox.at(1), outbox[2..], outbox.len() - 2, (my_pe() + 1) % n_pes());
}

#[test]
fn messages_are_written_sent_and_read() {
    in_every_world(1, |pe| {
        let (outbox, inbox) = (pe.alloc(40)?, pe.symmetric_zeroed(39)?);
        fill::launch(pe, (1, 40), &outbox)?;
        send::launch(pe, (1, 32), &inbox, &outbox)?;
        pe.barrier_all()?;
        let sent = filled((pe.id() + pe.count() - 1) % pe.count(), 40);
        assert_eq!(inbox.read()?, [&[Message::default()], &sent[2..]].concat());
        Ok(())
    });
}

#[vector]
fn summarise(messages: Gm<Message<f32>>, sums: Gm<[f32; 2]>) {
    let (staged, row) = (ub!(Header, 2), tile!(f32, 1, 8));
    for (i, message) in messages.iter().enumerate() {
        staged[i % 2] = message.header;
        let Header { token, flags: [_, flag], .. } = staged[i % 2];
        sums[i] =
            [message.payload.iter().sum::<f32>() * message.scale, (token + flag as u32) as f32];
        atomic_add(messages.at(i).field(|it| &it.ready), 7);
    }
    let payload = messages.at(1).field(|it| &it.payload);
    tload(row, payload);
    tmuls(row, row, 2.0);
    tstore(payload, row);
}

#[test]
fn a_field_is_a_buffer_too() {
    let header = Header { token: 5, expert: 1, flags: [2, 3] };
    let message = Message { header, scale: 0.5, ready: 1, payload: [1.5f32; 8] };
    let (messages, sums) = on_one_pe(|pe| {
        let (messages, sums) = (pe.alloc(2)?, pe.alloc(2)?);
        messages.write(&[message; 2])?;
        summarise::launch(pe, 1, &messages, &sums)?;
        Ok((messages.read()?, sums.read()?))
    })
    .unwrap();
    assert_eq!(
        messages,
        [Message { ready: 8, ..message }, Message { ready: 8, payload: [3.0; 8], ..message }]
    );
    assert_eq!(sums, [[6.0, 8.0]; 2]);
}

#[vector]
fn from_bytes(bytes: Gm<u8>) {
    let headers = bytes.cast::<Header>();
    headers[headers.len() - 1].expert = 0x0102;
}

#[test]
fn casts_follow_the_layout_of_c() {
    let (bytes, headers, misaligned) = on_one_pe(|pe| {
        let bytes = pe.alloc::<u8>(17)?;
        bytes.write(&Vec::from_iter(0..17))?;
        from_bytes::launch(pe, 1, &bytes)?;
        let misaligned = bytes.slice(2, 8)?.cast::<Header>().unwrap_err().code();
        Ok((bytes.read()?, bytes.cast::<Header>()?.read()?, misaligned))
    })
    .unwrap();
    assert_eq!(bytes[11..15], [11, 2, 1, 14]);
    assert_eq!(headers[1], Header { token: 0x0b0a_0908, expert: 0x0102, flags: [14, 15] });
    assert_eq!((headers.len(), misaligned), (2, "misaligned"));
}

#[simt_vf]
fn touch(inbox: Gm<Message<f16>>, message: i32, position: u32) {
    inbox[message].payload[position] = block_idx().x as f16;
}

#[test]
fn reports_name_the_element_and_the_field() {
    let report = |blocks: u32, message: i32, position: u32| {
        let world = World::new(1).mode(Mode::Check).quiet(true);
        world
            .run(|pe| touch::launch(pe, (blocks, 1), &pe.alloc(4)?, message, position))
            .map_err(|error| error.message().to_owned())
    };
    assert!(report(1, 3, 7).is_ok());
    assert_eq!(
        report(2, 3, 5).unwrap_err(),
        "a write races with a write at `inbox[3].payload[5]` on PE 0"
    );
    assert_eq!(
        report(1, 4, 0).unwrap_err(),
        "index 4 is out of bounds of `inbox`, whose length is 4"
    );
    assert_eq!(
        report(1, -1, 0).unwrap_err(),
        "index -1 is out of bounds of `inbox`, whose length is 4"
    );
    assert_eq!(
        report(1, 0, 8).unwrap_err(),
        "index 8 is out of bounds of an array, whose length is 8"
    );
}

#[test]
fn records_and_tables_survive_the_text_form() {
    for ir in [fill::ir(), send::ir(), summarise::ir(), touch::ir()] {
        assert_eq!(ir.to_string().parse::<pto_runtime::Ir>().unwrap(), ir);
    }
}

#[simt_vf]
fn exchange(doubles: Sym<f64>, shuffled: Gm<f64>) {
    let lane = lane_id();
    let (byte, flag, short) = (
        warp::shfl_xor(-(lane as i8), 1),
        warp::shfl(lane == 5, 5),
        warp::shfl_xor(lane as bf16, 2),
    );
    shuffled[lane] =
        warp::shfl_xor(lane as f64 / 3.0, 4) + byte as f64 + flag as u8 as f64 + short as f64;
    warp::put(doubles, shuffled, 32, my_pe());
}

#[test]
fn every_scalar_is_shuffled_and_doubles_are_put() {
    let found = on_one_pe(|pe| {
        let doubles = pe.symmetric(32)?;
        exchange::launch(pe, (1, 32), &doubles, &pe.alloc(32)?)?;
        doubles.read()
    });
    let expected = (0..32)
        .map(|lane| f64::from(lane ^ 4) / 3.0 - f64::from(lane ^ 1) + 1.0 + f64::from(lane ^ 2));
    assert_eq!(found.unwrap(), Vec::from_iter(expected));
}
