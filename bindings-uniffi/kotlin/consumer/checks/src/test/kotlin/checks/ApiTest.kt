package checks

import dev.restitch.Client
import dev.restitch.test.FakeClient
import kotlinx.validation.api.dump
import kotlinx.validation.api.filterOutNonPublic
import kotlinx.validation.api.loadApiFromJvmClasses
import org.junit.Assert.assertEquals
import org.junit.Assert.assertFalse
import org.junit.Test
import java.io.File
import java.util.jar.JarFile

private fun jarOf(type: Class<*>) = File(type.protectionDomain.codeSource.location.toURI())

class ApiTest {
    private val source = checkout.resolve("bindings-uniffi/kotlin")
    private val core = jarOf(Client::class.java)
    private val fakes = jarOf(FakeClient::class.java)
    private val api = listOf(core, source.resolve("android/target/classes.jar"), fakes).joinToString("") { jar ->
        val classes = JarFile(jar).use { it.loadApiFromJvmClasses() }
        classes.filterOutNonPublic(nonPublicPackages = listOf("dev.restitch.ffi")).dump(StringBuilder())
    }

    @Test fun `the public API is that of the snapshot`() {
        val snapshot = source.resolve("restitch.api")
        if (System.getenv("UPDATE_API") != null) snapshot.writeText(api)
        val advice = "If the change is meant, run `UPDATE_API=1 ./x test kotlin`. A line that goes breaks apps."
        assertEquals(advice, snapshot.readText(), api)
    }

    @Test fun `no generated type is in it`() {
        assertFalse(api.lines().any { "dev/restitch/ffi" in it && "synthetic" !in it })
    }
}
