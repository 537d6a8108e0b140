// After `./x pack kotlin`, in this directory: gradle test
plugins { kotlin("jvm") version "2.2.21" }

repositories {
    mavenCentral()
    maven { url = uri(providers.gradleProperty("restitch.repository").getOrElse("../../../dist/maven")) }
}

dependencies {
    // An Android app takes restitch-android and androidx.lifecycle:lifecycle-viewmodel.
    implementation("dev.restitch:restitch-jvm:0.2.0")

    testImplementation("dev.restitch:restitch-test:0.2.0")
    testImplementation("org.jetbrains.kotlinx:kotlinx-coroutines-test:1.10.2")
    testImplementation("junit:junit:4.13.2")
}

// An app need not do this. It shows that the fakes do without the native library.
configurations.testRuntimeClasspath { exclude(module = "restitch-jvm") }
