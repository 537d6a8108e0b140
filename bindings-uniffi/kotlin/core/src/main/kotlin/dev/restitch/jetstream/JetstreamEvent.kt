package dev.restitch.jetstream

import kotlinx.serialization.KSerializer
import kotlinx.serialization.SerialName
import kotlinx.serialization.Serializable
import kotlinx.serialization.descriptors.SerialDescriptor
import kotlinx.serialization.encoding.Decoder
import kotlinx.serialization.encoding.Encoder

/** Servers may add kinds. */
@Serializable
@JvmInline
value class JetstreamKind(val text: String) {
    override fun toString(): String = text

    companion object {
        val COMMIT: JetstreamKind = JetstreamKind("commit")
        val IDENTITY: JetstreamKind = JetstreamKind("identity")
        val ACCOUNT: JetstreamKind = JetstreamKind("account")
        val SYNC: JetstreamKind = JetstreamKind("sync")
    }
}

/** The same shape on every wire. The field that [kind] names is set. [R] is the type of a commit's record. */
@Serializable(with = EventSerializer::class)
data class JetstreamEvent<out R>(
    val did: String,
    /** When the instance saw it, in Unix microseconds. */
    val timeUs: Long,
    val kind: JetstreamKind,
    /** The instance's sequence number, where it has one. */
    val cursor: Long? = null,
    val commit: Commit<R>? = null,
    val identity: Identity? = null,
    val account: Account? = null,
    val sync: Sync? = null,
)

@Serializable
data class Commit<out R>(
    val rev: String,
    val operation: Operation,
    val collection: String,
    val rkey: String,
    val record: R? = null,
    val cid: String? = null,
) {
    @Serializable
    enum class Operation {
        @SerialName("create")
        CREATE,

        @SerialName("update")
        UPDATE,

        /** It has no [record] and no [cid]. */
        @SerialName("delete")
        DELETE,
    }
}

@Serializable
data class Identity(val did: String, val seq: Long, val time: String, val handle: String? = null)

@Serializable
data class Account(val did: String, val seq: Long, val time: String, val active: Boolean, val status: String? = null)

/** v2 only: the repository diverged, and replacement creates follow. */
@Serializable
data class Sync(val did: String, val seq: Long, val time: String, val rev: String? = null)

/** With the whole commit as its type parameter. A generated serializer would build `Commit<R>`'s anew for each event. */
@Serializable
private class EventFields<C>(
    val did: String,
    @SerialName("time_us") val timeUs: Long,
    val kind: JetstreamKind,
    val cursor: Long? = null,
    val commit: C? = null,
    val identity: Identity? = null,
    val account: Account? = null,
    val sync: Sync? = null,
)

internal class EventSerializer<R>(record: KSerializer<R>) : KSerializer<JetstreamEvent<R>> {
    private val fields = EventFields.serializer(Commit.serializer(record))
    override val descriptor: SerialDescriptor = fields.descriptor

    override fun serialize(encoder: Encoder, value: JetstreamEvent<R>) = with(value) {
        fields.serialize(encoder, EventFields(did, timeUs, kind, cursor, commit, identity, account, sync))
    }

    override fun deserialize(decoder: Decoder): JetstreamEvent<R> = with(fields.deserialize(decoder)) {
        JetstreamEvent(did, timeUs, kind, cursor, commit, identity, account, sync)
    }
}
