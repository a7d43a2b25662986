<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds the examples against the library in this checkout, with nothing installed. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId>
  <artifactId>javalib</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <modules>
    <module>../../../exporters/java</module>
    <module>examples</module>
  </modules>
</project>
