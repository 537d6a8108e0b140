package dev.restitch.internal

import kotlinx.coroutines.flow.FlowCollector

/** Where one collection's items go. Only the collecting coroutine calls it. */
internal interface Outlet {
    suspend fun give(content: Content, receipt: Receipt)

    /** Waits for the next item, and may emit earlier ones again until it comes. */
    suspend fun <T> meanwhile(wait: suspend () -> T): T = wait()
}

/** Emits each item once. */
internal class PlainOutlet<I>(private val maker: ItemMaker<I>, private val collector: FlowCollector<I>) : Outlet {
    override suspend fun give(content: Content, receipt: Receipt) = collector.emit(maker.make(content, receipt))
}
