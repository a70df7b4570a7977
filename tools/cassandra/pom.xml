<?xml version="1.0" encoding="UTF-8"?>
<!-- Pins the Cassandra that the tests and the benchmark run. `make cassandra-install` copies its jars. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>salar</groupId>
  <artifactId>cassandra</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <!-- The parent holds the versions of Cassandra's own dependencies, which only a child inherits in full. -->
  <parent>
    <groupId>org.apache.cassandra</groupId>
    <artifactId>cassandra-parent</artifactId>
    <version>5.0.9</version>
    <relativePath/>
  </parent>

  <dependencies>
    <dependency>
      <groupId>org.apache.cassandra</groupId>
      <artifactId>cassandra-all</artifactId>
      <version>${project.parent.version}</version>
    </dependency>
  </dependencies>
</project>
