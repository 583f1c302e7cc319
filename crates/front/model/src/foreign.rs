//! Knows the files of formats that Wootz does not read, so as to say how to convert them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use wootz_ir::Failure;

const KERAS: &str = "make a SavedModel of it with `keras.saving.load_model(path).export(folder)`";

/// An error that names the format of the file at `path`, if it is one of those.
pub fn refusal(path: &Path) -> Option<Failure> {
    let mut start = Vec::new();
    path.is_file().then(|| File::open(path).ok())??.take(256).read_to_end(&mut start).ok()?;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let zips =
        |name: &[u8]| start.starts_with(b"PK\x03\x04") && start.windows(name.len()).any(|part| part == name);
    let (format, way) = if extension == "keras" || zips(b"metadata.json") {
        ("a Keras archive (.keras)", KERAS)
    } else if ["h5", "hdf5"].contains(&&*extension) || start.starts_with(b"\x89HDF\r\n") {
        ("a Keras model in HDF5 (.h5)", KERAS)
    } else if extension == "tflite" || start.get(4..8) == Some(b"TFL3") {
        ("a TensorFlow Lite model (.tflite)", "give the SavedModel that it was converted from")
    } else if extension == "onnx" {
        ("an ONNX model", "convert it to a SavedModel, as `onnx2tf -i FILE -o FOLDER` does")
    } else if ["pt", "pth", "pt2"].contains(&&*extension) || zips(b"/data.pkl") {
        (
            "a PyTorch file",
            "convert the model to StableHLO, as `torchax.export.exported_program_to_stablehlo` does",
        )
    } else {
        return None;
    };
    Some(Failure::unsupported(format!("{} is {format}, which Wootz does not read: {way}", path.display())))
}
