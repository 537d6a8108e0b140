#if canImport(SwiftUI)
  import RestitchUI
  import SwiftUI

  public struct ChatView: View {
    @State private var model: ChatModel
    @State private var draft = ""
    @State private var attempt = 0

    public init(client: any NostrAPI, room: String) {
      _model = State(initialValue: ChatModel(client: client, room: room))
    }

    public var body: some View {
      List {
        if !model.messages.value.gaps.isEmpty { Text("Some messages may be missing.") }
        ForEach(model.messages.value.events) { Text(verbatim: $0.content) }
        ForEach(model.unsent) { Text(verbatim: $0.content).foregroundStyle(.secondary) }
        if let problem = model.problem ?? model.messages.value.error?.message { Text(problem) }
        if model.messages.value.status.phase == .failed { Button("Try again") { attempt += 1 } }
        TextField("Message", text: $draft).onSubmit {
          Task { [draft] in await model.send(draft) }
          draft = ""
        }
      }
      .navigationTitle(model.status.value.state == .connected ? "Chat" : "Offline")
      .task(id: attempt) { await model.watch() }
    }
  }
#endif
