<!-- Rewritten at every start, with the hashes of new passwords. -->
<clickhouse>
  <profiles>
    <default/>
    <boot>
      <max_sessions_for_user>1</max_sessions_for_user>
    </boot>
    <reader>
      <!-- 2 forbids writes, and still lets a query set its own limits. -->
      <readonly>2</readonly>
      <allow_ddl>0</allow_ddl>
    </reader>
  </profiles>
  <users>
    <!-- Runs the boot query and cannot have a password. That query holds its only session, so nobody can log in. -->
    <default>
      <password/>
      <profile>boot</profile>
      <grants><query>GRANT SYSTEM LISTEN ON *.*</query></grants>
    </default>
    <writer>
      <password_sha256_hex>%x</password_sha256_hex>
      <profile>default</profile>
    </writer>
    <reader>
      <password_sha256_hex>%x</password_sha256_hex>
      <profile>reader</profile>
      <grants><query>GRANT SELECT ON commitaudit.*</query></grants>
    </reader>
  </users>
</clickhouse>
