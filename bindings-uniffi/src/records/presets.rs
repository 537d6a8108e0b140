//! The built-in descriptions.

use restitch_bridge::Preset;

#[derive(uniffi::Enum)]
pub enum NativePreset {
    Sse,
    DurableStreams,
    SocketIo { path: Option<String> },
    Centrifuge,
    Trpc,
    GraphqlWs { cursor: Option<String>, resume_with: Option<String> },
}

#[uniffi::export]
pub fn preset_json(preset: NativePreset) -> String {
    let preset = match &preset {
        NativePreset::Sse => Preset::Sse,
        NativePreset::DurableStreams => Preset::DurableStreams,
        NativePreset::SocketIo { path } => Preset::SocketIo { path: path.as_deref() },
        NativePreset::Centrifuge => Preset::Centrifuge,
        NativePreset::Trpc => Preset::Trpc,
        NativePreset::GraphqlWs { cursor, resume_with } => {
            Preset::GraphqlWs { cursor: cursor.as_deref(), resume_with: resume_with.as_deref() }
        }
    };
    preset.to_json()
}
