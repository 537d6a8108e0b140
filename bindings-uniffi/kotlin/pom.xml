<?xml version="1.0" encoding="UTF-8"?>
<!-- Build it with `./x pack kotlin`, which first supplies the native library and its glue. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.restitch</groupId>
  <artifactId>restitch-parent</artifactId>
  <version>0.2.0</version>
  <packaging>pom</packaging>
  <description>WebSocket event streams that survive outages</description>

  <licenses>
    <license><name>MIT</name></license>
    <license><name>Apache-2.0</name></license>
  </licenses>

  <modules>
    <module>core</module>
    <module>test</module>
    <module>jvm</module>
    <module>android</module>
  </modules>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <kotlin.version>2.2.21</kotlin.version>
    <kotlin.compiler.daemon>false</kotlin.compiler.daemon>
    <jna.version>5.19.1</jna.version>
    <maven.install.skip>true</maven.install.skip>
  </properties>

  <build>
    <pluginManagement>
      <plugins>
        <plugin>
          <groupId>org.jetbrains.kotlin</groupId>
          <artifactId>kotlin-maven-plugin</artifactId>
          <version>${kotlin.version}</version>
          <configuration>
            <jvmTarget>11</jvmTarget>
            <compilerPlugins><plugin>kotlinx-serialization</plugin></compilerPlugins>
            <args>
              <arg>-Xjdk-release=11</arg>
              <arg>-Werror</arg>
            </args>
          </configuration>
          <executions>
            <execution>
              <id>compile</id>
              <goals><goal>compile</goal></goals>
            </execution>
          </executions>
          <dependencies>
            <dependency>
              <groupId>org.jetbrains.kotlin</groupId>
              <artifactId>kotlin-maven-serialization</artifactId>
              <version>${kotlin.version}</version>
            </dependency>
          </dependencies>
        </plugin>
        <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.14.1</version></plugin>
        <plugin><artifactId>maven-deploy-plugin</artifactId><version>3.1.4</version></plugin>
        <plugin><artifactId>maven-install-plugin</artifactId><version>3.1.4</version></plugin>
        <plugin><artifactId>maven-jar-plugin</artifactId><version>3.4.2</version></plugin>
        <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.1</version></plugin>
        <plugin><artifactId>maven-source-plugin</artifactId><version>3.3.1</version></plugin>
        <plugin><artifactId>maven-surefire-plugin</artifactId><version>3.5.4</version></plugin>
      </plugins>
    </pluginManagement>
  </build>
</project>
