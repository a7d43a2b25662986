<!-- Rewritten at every start. Paths are relative to the engine's folder. -->
<clickhouse>
  <listen_host>127.0.0.1</listen_host>
  <!-- The system picks a free port. -->
  <tcp_port>0</tcp_port>
  <users_config>users.xml</users_config>
  <logger>
    <size>10M</size>
    <count>1</count>
  </logger>

  <!-- The defaults suit a machine that runs nothing else. -->
  <mark_cache_size>67108864</mark_cache_size>
  <index_mark_cache_size>16777216</index_mark_cache_size>
  <background_pool_size>4</background_pool_size>
  <background_schedule_pool_size>8</background_schedule_pool_size>
  <background_common_pool_size>2</background_common_pool_size>
  <background_fetches_pool_size>1</background_fetches_pool_size>
  <background_move_pool_size>1</background_move_pool_size>
  <max_thread_pool_free_size>32</max_thread_pool_free_size>
  <memory_worker_period_ms>500</memory_worker_period_ms>
  <merge_tree>
    <!-- Every insert would pay for statistics that no query here needs. -->
    <auto_statistics_types></auto_statistics_types>
    <!-- Each must be below the merge pool's slots, which are twice its threads. -->
    <number_of_free_entries_in_pool_to_execute_mutation>2</number_of_free_entries_in_pool_to_execute_mutation>
    <number_of_free_entries_in_pool_to_lower_max_size_of_merge>2</number_of_free_entries_in_pool_to_lower_max_size_of_merge>
    <number_of_free_entries_in_pool_to_execute_optimize_entire_partition>2</number_of_free_entries_in_pool_to_execute_optimize_entire_partition>
  </merge_tree>
</clickhouse>
