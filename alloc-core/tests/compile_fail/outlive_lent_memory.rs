use alloc_core::{DataType, Storage};

fn main() {
    let values = vec![0u8; 64];
    let storage = Storage::from_slice(&values).unwrap();
    let tensor = storage.tensor(0, &[4], DataType::U8).unwrap();
    drop(values);
    drop(tensor);
}
