<!-- For /etc/clickhouse-server/users.d. -->
<clickhouse>
  <users>
    <!-- It has no password, so it may connect only from inside ClickHouse's own container. -->
    <default>
      <networks replace="replace">
        <ip>127.0.0.1</ip>
        <ip>::1</ip>
      </networks>
    </default>
    <commitaudit>
      <password from_env="COLLECTOR_CLICKHOUSE_PASSWORD" optional="true"/>
      <profile>default</profile>
      <grants>
        <query>GRANT ALL ON commitaudit.*</query>
        <query>GRANT TABLE ENGINE ON MergeTree, TABLE ENGINE ON ReplacingMergeTree, TABLE ENGINE ON AggregatingMergeTree</query>
        <!-- The analysis holds its lock with a query on this table. -->
        <query>GRANT SELECT ON system.numbers</query>
      </grants>
    </commitaudit>
  </users>
</clickhouse>
