<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.restitch</groupId>
    <artifactId>restitch-parent</artifactId>
    <version>0.2.0</version>
  </parent>
  <artifactId>restitch-test</artifactId>
  <description>Fake clients and items for an app's tests. They need no native library, socket or real time.</description>

  <dependencies>
    <dependency>
      <groupId>dev.restitch</groupId>
      <artifactId>restitch-core</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>

  <build>
    <sourceDirectory>src/main/kotlin</sourceDirectory>
    <plugins>
      <plugin>
        <groupId>org.jetbrains.kotlin</groupId>
        <artifactId>kotlin-maven-plugin</artifactId>
        <configuration>
          <!-- The fakes make the core's own items and lists, whose constructors are internal. -->
          <args combine.children="append">
            <arg>-Xfriend-paths=${project.parent.basedir}/core/target/restitch-core-${project.version}.jar</arg>
          </args>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-source-plugin</artifactId>
        <executions>
          <execution><goals><goal>jar-no-fork</goal></goals></execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
