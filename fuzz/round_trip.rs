//! The property that both fuzz targets check: whatever loads also prints, saves, and loads again as the same file.

use std::any::Any;
use std::sync::{Arc, Mutex};
use torch7rs::codec::{self, Description, Head, Host};
use torch7rs::element::DType;
use torch7rs::error::{Error, Result};
use torch7rs::file::device::Bytes;
use torch7rs::file::{Access, File, Kind};
use torch7rs::memory::Storage;
use torch7rs::tensor::print::{Style, to_text};
use torch7rs::value::{Foreign, Value};

struct Node(Head, Mutex<Vec<Value>>);

impl Foreign for Node {
    fn identity(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn type_name(&self) -> String {
        "node".into()
    }
}

fn node(foreign: &Arc<dyn Foreign>) -> &Node {
    (&**foreign as &dyn Any).downcast_ref().expect("only nodes are made")
}

/// Keeps every node, so that cycles can be broken afterwards.
#[derive(Default)]
struct Nodes(Vec<Arc<Node>>);

impl Drop for Nodes {
    fn drop(&mut self) {
        self.0.iter().for_each(|node| node.1.lock().unwrap().clear());
    }
}

fn print(value: &Value) {
    if let Value::Tensor(tensor) = value {
        to_text(&tensor.view().unwrap(), "Tensor", Style { base: 0, brief: true, check_interrupt: || Ok(()) }).unwrap();
    }
}

impl Host for Nodes {
    fn create(&mut self, head: &Head) -> Result<Value> {
        let node = Arc::new(Node(head.clone(), Mutex::default()));
        self.0.push(node.clone());
        Ok(Value::Foreign(node))
    }

    fn fill(&mut self, target: &Value, _: &Head, contents: Vec<Value>) -> Result<()> {
        let Value::Foreign(target) = target else { panic!("only nodes are filled") };
        contents.iter().for_each(print);
        *node(target).1.lock().unwrap() = contents;
        Ok(())
    }

    fn describe(&mut self, value: &Arc<dyn Foreign>) -> Result<Description> {
        let Node(head, contents) = node(value);
        Ok(Description::Composite(head.clone(), Some(contents.lock().unwrap().clone())))
    }
}

fn load(host: &mut Nodes, data: &[u8], mode: &str) -> Result<Value> {
    let device = Bytes(Storage::copy_of(data)?.snapshot().0);
    codec::load(&File::new(Kind::Stream, Some(Box::new(device)), Access::Read), host, Some(mode), true, true)
}

fn save(host: &mut Nodes, value: &Value, mode: &str) -> Vec<u8> {
    let storage = Storage::zeroed(DType::Char, 1).unwrap();
    let file = File::memory(storage.clone(), Access::Write).unwrap();
    file.state().unwrap().encoding.ascii = mode == "ascii";
    codec::write_object(&file, host, value).unwrap();
    let (buffer, len) = storage.snapshot();
    buffer.bytes(0, len - 1).to_vec()
}

pub fn round_trip(data: &[u8], mode: &str) {
    let host = &mut Nodes::default();
    let value = match load(host, data, mode) {
        Err(error) if matches!(*error, Error::Format(_)) => return,
        outcome => outcome.unwrap(),
    };
    print(&value);
    let saved = save(host, &value, mode);
    let again = load(host, &saved, mode).unwrap();
    assert!(save(host, &again, mode) == saved, "saving what was saved changed it");
}
