pluginManagement { repositories { mavenCentral() } }

rootProject.name = "chat"
