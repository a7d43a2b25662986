<!-- For /etc/clickhouse-server/users.d. Grafana runs whatever SQL a viewer sends it, so this user is the boundary. -->
<clickhouse>
  <profiles>
    <commitaudit_grafana>
      <readonly>1</readonly>
      <max_execution_time>65</max_execution_time>
      <constraints>
        <!-- The data source sends its timeout with each query. -->
        <max_execution_time>
          <min>1</min>
          <max>305</max>
          <changeable_in_readonly/>
        </max_execution_time>
      </constraints>
    </commitaudit_grafana>
  </profiles>
  <users>
    <commitaudit_grafana>
      <!-- Without "optional", an unset variable would mean an empty password. With it, ClickHouse refuses to start. -->
      <password from_env="%s" optional="true"/>
      <profile>commitaudit_grafana</profile>
      <grants>
        <query>GRANT SELECT ON %s.*</query>
      </grants>
    </commitaudit_grafana>
  </users>
</clickhouse>
