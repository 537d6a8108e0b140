/// What a client does while its app is in the background.
public enum BackgroundPolicy: Hashable, Sendable {
  /// After this grace it disconnects, commits and unlocks its store's file. It resumes in the
  /// foreground.
  case pauseAfter(Duration)
  /// For an app that keeps running, as for audio or a call. The file stays locked.
  case stayConnected
}
