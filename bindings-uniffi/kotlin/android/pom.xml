<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.restitch</groupId>
    <artifactId>restitch-parent</artifactId>
    <version>0.2.0</version>
  </parent>
  <artifactId>restitch-android-classes</artifactId>
  <description>The classes.jar of the AAR, which is published with aar.pom.xml</description>

  <properties>
    <maven.deploy.skip>true</maven.deploy.skip>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.restitch</groupId>
      <artifactId>restitch-core</artifactId>
      <version>${project.version}</version>
    </dependency>
    <!-- Android 9, the oldest supported. Only compiled against. -->
    <dependency>
      <groupId>org.robolectric</groupId>
      <artifactId>android-all</artifactId>
      <version>9-robolectric-4913185-2</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>

  <build>
    <finalName>classes</finalName>
    <sourceDirectory>src/main/kotlin</sourceDirectory>
    <plugins>
      <plugin>
        <groupId>org.jetbrains.kotlin</groupId>
        <artifactId>kotlin-maven-plugin</artifactId>
      </plugin>
    </plugins>
  </build>
</project>
