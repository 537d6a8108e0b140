// The types that need no native library are a module of their own, which the fakes share.
@_exported import RestitchAPI
