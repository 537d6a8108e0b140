<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.restitch</groupId>
    <artifactId>restitch-parent</artifactId>
    <version>0.2.0</version>
  </parent>
  <artifactId>restitch-android</artifactId>
  <description>restitch for Android</description>
  <packaging>aar</packaging>

  <dependencies>
    <dependency>
      <groupId>dev.restitch</groupId>
      <artifactId>restitch-core</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>net.java.dev.jna</groupId>
      <artifactId>jna</artifactId>
      <version>${jna.version}</version>
      <type>aar</type>
    </dependency>
  </dependencies>
</project>
