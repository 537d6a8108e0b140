/// First in, first out. Unlike a slice, it lets go of an element as soon as that is taken.
package struct Queue<Element> {
  private var slots: [Element?] = []
  private var head = 0

  package init() {}

  package var count: Int { slots.count - head }
  package var elements: [Element] { slots[head...].compactMap { $0 } }

  package mutating func append(_ element: Element) { slots.append(element) }

  package mutating func popFirst() -> Element? {
    guard head < slots.count else { return nil }
    let first = slots[head].take()
    head += 1
    if head * 2 > slots.count {
      slots.removeFirst(head)
      head = 0
    }
    return first
  }
}

extension Queue: Sendable where Element: Sendable {}
