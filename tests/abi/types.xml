<abi-corpus version='2.1'>
  <elf-variable-symbols>
    <elf-symbol name='to_lt_allclose' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_allocator_configure' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_allocator_query' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_allocator_trim' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_appender_commit' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_appender_free' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_appender_open' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_appender_rows' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_appender_write' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_arg_integer' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_arg_real' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_arg_tensor' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_argsort' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_batch_extra' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_batch_free' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_batch_indices' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_batch_lengths' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_batch_max_seqlen' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_batch_origins' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_batch_padding' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_batch_size' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_batch_sources' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_batch_tensor' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_binary' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_comm_agree' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_comm_all_gather' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_comm_all_reduce' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_comm_broadcast' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_comm_device' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_comm_free' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_comm_load' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_comm_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_comm_new_id' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_comm_rank' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_comm_reduce' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_comm_wait' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_comm_world' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_comm_wrap' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_concat' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_context_engine' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_context_isa' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_context_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_context_prepare' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_context_ref' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_context_threads' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_context_unref' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_contiguous' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_copy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_cpu_count' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_cpu_quota' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dataset_mix' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dataset_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dataset_path' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dataset_read' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dataset_ref' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dataset_resolve' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dataset_samples' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dataset_split' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dataset_subset' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dataset_unref' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_device_count' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_device_init' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_device_parse' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_device_query' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dlpack_export' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dlpack_export_legacy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dlpack_import' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dlpack_import_legacy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dtype_block' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dtype_casts' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dtype_kind' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dtype_name' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dtype_nbytes' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_dtype_parse' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_event_elapsed' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_event_free' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_event_handle' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_event_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_event_record' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_event_wait' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_count' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_find' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_fingerprint' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_format' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_glob' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_has_metadata' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_has_nested_state' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_has_scales' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_load_into' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_matches' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_measure' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_metadata' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_metadata_find' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_name' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_nesting' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_omits_arrays' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_open' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_open_fd' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_open_memory' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_pack' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_part' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_ref' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_remove' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_save' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_sum' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_tensor' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_tensor_at' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_tied_to' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_torch_state' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_unpack' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_unref' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_file_verify' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_fill' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_fill_normal' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_fill_range' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_fill_uniform' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_folder_list' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_full' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_gather_rows' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_group_by_layer' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_item' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_launcher_rank' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_load_cancel' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_load_fd' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_load_free' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_load_next' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_load_progress' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_load_start' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_load_wait' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_loader_fd' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_loader_free' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_loader_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_loader_next' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_loader_query' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_loader_restore' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_loader_save' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_loader_seek' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_loader_seek_step' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_loader_state' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_mapping_data' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_mapping_evict' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_mapping_open' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_mapping_open_fd' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_mapping_pin' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_mapping_ref' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_mapping_resident' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_mapping_size' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_mapping_sync' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_mapping_tensor' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_mapping_unpin' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_mapping_unref' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_matmul' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_memory_available' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_memory_limit' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_meta_item' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_meta_json' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_mirror_current' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_mirror_free' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_mirror_gpu' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_mirror_host' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_mirror_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_norm' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_path_redact' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_paths_match' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_paths_pin' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_prefetch_fd' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_prefetch_free' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_prefetch_start' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_prefetch_wait' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_reduce' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_reduce_pair' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_repeat' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_save_cancel' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_save_fd' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_save_free' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_save_progress' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_save_query' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_save_start' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_save_wait' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_scan_fd' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_scan_free' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_scan_next' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_scan_start' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_scatter_add_rows' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_sort' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_sparse_coalesce' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_sparse_free' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_sparse_indices' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_sparse_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_sparse_shape' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_sparse_to_dense' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_sparse_values' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_stack' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_str_escape' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_stream_call' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_stream_follow' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_stream_free' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_stream_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_stream_pooled' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_stream_wait' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_streamer_acquire' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_streamer_fd' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_streamer_free' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_streamer_hint' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_streamer_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_streamer_query' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_streamer_release' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_alloc' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_broadcast' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_data' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_descr' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_device' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_diagonal' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_dtype' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_dtype_as' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_expand' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_export' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_fence' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_flags' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_import' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_index' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_is_writable' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_itemsize' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_load' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_map' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_mapping' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_name' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_narrow' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_nbytes' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_numel' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_offsets' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_origin' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_overlaps' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_permute' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_rank' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_ref' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_reinterpret' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_reshape' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_scaling' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_select' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_self_overlaps' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_shape' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_share' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_shares_storage' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_slice' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_split' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_squeeze' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_stats' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_strides' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_transpose' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_unbind' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_unref' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_unsqueeze' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_windows' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensor_wrap' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensors_free' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensors_open' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensors_register' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensors_select' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_tensors_stats' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_ternary' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_unary' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_version' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_workspace_free' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_workspace_mark' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_workspace_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_workspace_tensor' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_workspace_unwind' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_writer_commit' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_writer_free' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_writer_open' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_lt_writer_write' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-variable-symbols>
  <abi-instr address-size='64' path='&lt;stdin&gt;' language='LANG_C11'>
    <type-decl name='bool' size-in-bits='8' id='c894953d'/>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='8160' id='b54257c4'>
      <subrange length='1020' type-id='f0981eeb' id='c5fb4c9c'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='1024' id='e3204322'>
      <subrange length='128' type-id='f0981eeb' id='1eb1687a'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='2048' id='d1617432'>
      <subrange length='256' type-id='f0981eeb' id='36e5b9fa'/>
    </array-type-def>
    <type-decl name='double' size-in-bits='64' id='a0eb0f08'/>
    <enum-decl name='lt_access' id='e012c283'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='LT_ACCESS_READ' value='1'/>
      <enumerator name='LT_ACCESS_MODIFY' value='2'/>
      <enumerator name='LT_ACCESS_OVERWRITE' value='3'/>
    </enum-decl>
    <enum-decl name='lt_device_type' id='cf850c24'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='LT_DEVICE_CPU' value='0'/>
      <enumerator name='LT_DEVICE_CUDA' value='1'/>
      <enumerator name='LT_DEVICE_PINNED' value='2'/>
    </enum-decl>
    <enum-decl name='lt_dtype' id='cfaaa903'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='LT_DTYPE_NONE' value='0'/>
      <enumerator name='LT_BOOL' value='1'/>
      <enumerator name='LT_U8' value='2'/>
      <enumerator name='LT_I8' value='3'/>
      <enumerator name='LT_U16' value='4'/>
      <enumerator name='LT_I16' value='5'/>
      <enumerator name='LT_U32' value='6'/>
      <enumerator name='LT_I32' value='7'/>
      <enumerator name='LT_U64' value='8'/>
      <enumerator name='LT_I64' value='9'/>
      <enumerator name='LT_F16' value='10'/>
      <enumerator name='LT_BF16' value='11'/>
      <enumerator name='LT_F32' value='12'/>
      <enumerator name='LT_F64' value='13'/>
      <enumerator name='LT_C64' value='14'/>
      <enumerator name='LT_C128' value='15'/>
      <enumerator name='LT_F8_E4M3' value='16'/>
      <enumerator name='LT_F8_E5M2' value='17'/>
      <enumerator name='LT_F8_E4M3FNUZ' value='18'/>
      <enumerator name='LT_F8_E5M2FNUZ' value='19'/>
      <enumerator name='LT_F8_E8M0' value='20'/>
      <enumerator name='LT_F6_E2M3' value='21'/>
      <enumerator name='LT_F6_E3M2' value='22'/>
      <enumerator name='LT_F4' value='23'/>
      <enumerator name='LT_BYTES' value='24'/>
      <enumerator name='LT_Q4_0' value='25'/>
      <enumerator name='LT_Q4_1' value='26'/>
      <enumerator name='LT_Q5_0' value='27'/>
      <enumerator name='LT_Q5_1' value='28'/>
      <enumerator name='LT_Q8_0' value='29'/>
      <enumerator name='LT_Q8_1' value='30'/>
      <enumerator name='LT_Q2_K' value='31'/>
      <enumerator name='LT_Q3_K' value='32'/>
      <enumerator name='LT_Q4_K' value='33'/>
      <enumerator name='LT_Q5_K' value='34'/>
      <enumerator name='LT_Q6_K' value='35'/>
      <enumerator name='LT_Q8_K' value='36'/>
      <enumerator name='LT_IQ2_XXS' value='37'/>
      <enumerator name='LT_IQ2_XS' value='38'/>
      <enumerator name='LT_IQ3_XXS' value='39'/>
      <enumerator name='LT_IQ1_S' value='40'/>
      <enumerator name='LT_IQ4_NL' value='41'/>
      <enumerator name='LT_IQ3_S' value='42'/>
      <enumerator name='LT_IQ2_S' value='43'/>
      <enumerator name='LT_IQ4_XS' value='44'/>
      <enumerator name='LT_IQ1_M' value='45'/>
      <enumerator name='LT_TQ1_0' value='46'/>
      <enumerator name='LT_TQ2_0' value='47'/>
      <enumerator name='LT_MXFP4' value='48'/>
      <enumerator name='LT_NVFP4' value='49'/>
      <enumerator name='LT_Q1_0' value='50'/>
      <enumerator name='LT_Q2_0' value='51'/>
    </enum-decl>
    <enum-decl name='lt_dtype_kind' id='dae95b06'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='LT_KIND_OPAQUE' value='0'/>
      <enumerator name='LT_KIND_BOOL' value='1'/>
      <enumerator name='LT_KIND_UNSIGNED' value='2'/>
      <enumerator name='LT_KIND_SIGNED' value='3'/>
      <enumerator name='LT_KIND_FLOAT' value='4'/>
      <enumerator name='LT_KIND_COMPLEX' value='5'/>
      <enumerator name='LT_KIND_QUANTISED' value='6'/>
    </enum-decl>
    <enum-decl name='lt_engine' id='6fad3aa3'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='LT_ENGINE_AUTO' value='0'/>
      <enumerator name='LT_ENGINE_URING' value='1'/>
      <enumerator name='LT_ENGINE_THREADS' value='2'/>
    </enum-decl>
    <enum-decl name='lt_extra' id='93e82e01'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='LT_EXTRA_POSITIONS' value='1'/>
      <enumerator name='LT_EXTRA_LABELS' value='2'/>
      <enumerator name='LT_EXTRA_MASK' value='4'/>
      <enumerator name='LT_EXTRA_CU_SEQLENS' value='8'/>
    </enum-decl>
    <enum-decl name='lt_isa' id='072fc874'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='LT_ISA_AUTO' value='0'/>
      <enumerator name='LT_ISA_PORTABLE' value='1'/>
      <enumerator name='LT_ISA_AVX2' value='2'/>
      <enumerator name='LT_ISA_AVX512' value='3'/>
    </enum-decl>
    <enum-decl name='lt_meta_type' id='305cf145'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='LT_META_NULL' value='0'/>
      <enumerator name='LT_META_BOOL' value='1'/>
      <enumerator name='LT_META_INTEGER' value='2'/>
      <enumerator name='LT_META_REAL' value='3'/>
      <enumerator name='LT_META_TEXT' value='4'/>
      <enumerator name='LT_META_ARRAY' value='5'/>
    </enum-decl>
    <enum-decl name='lt_op' id='26d89992'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='LT_OP_NEG' value='1'/>
      <enumerator name='LT_OP_ABS' value='2'/>
      <enumerator name='LT_OP_SIGN' value='3'/>
      <enumerator name='LT_OP_SQUARE' value='4'/>
      <enumerator name='LT_OP_RELU' value='5'/>
      <enumerator name='LT_OP_FLOOR' value='6'/>
      <enumerator name='LT_OP_CEIL' value='7'/>
      <enumerator name='LT_OP_TRUNC' value='8'/>
      <enumerator name='LT_OP_ROUND' value='9'/>
      <enumerator name='LT_OP_RECIPROCAL' value='10'/>
      <enumerator name='LT_OP_SQRT' value='11'/>
      <enumerator name='LT_OP_RSQRT' value='12'/>
      <enumerator name='LT_OP_EXP' value='13'/>
      <enumerator name='LT_OP_EXPM1' value='14'/>
      <enumerator name='LT_OP_LOG' value='15'/>
      <enumerator name='LT_OP_LOG1P' value='16'/>
      <enumerator name='LT_OP_LOG2' value='17'/>
      <enumerator name='LT_OP_LOG10' value='18'/>
      <enumerator name='LT_OP_SIN' value='19'/>
      <enumerator name='LT_OP_COS' value='20'/>
      <enumerator name='LT_OP_TAN' value='21'/>
      <enumerator name='LT_OP_ASIN' value='22'/>
      <enumerator name='LT_OP_ACOS' value='23'/>
      <enumerator name='LT_OP_ATAN' value='24'/>
      <enumerator name='LT_OP_TANH' value='25'/>
      <enumerator name='LT_OP_SIGMOID' value='26'/>
      <enumerator name='LT_OP_ERF' value='27'/>
      <enumerator name='LT_OP_NOT' value='28'/>
      <enumerator name='LT_OP_IS_NAN' value='29'/>
      <enumerator name='LT_OP_IS_INF' value='30'/>
      <enumerator name='LT_OP_IS_FINITE' value='31'/>
      <enumerator name='LT_OP_ADD' value='32'/>
      <enumerator name='LT_OP_SUB' value='33'/>
      <enumerator name='LT_OP_MUL' value='34'/>
      <enumerator name='LT_OP_FLOOR_DIV' value='35'/>
      <enumerator name='LT_OP_MOD' value='36'/>
      <enumerator name='LT_OP_POW' value='37'/>
      <enumerator name='LT_OP_MIN' value='38'/>
      <enumerator name='LT_OP_MAX' value='39'/>
      <enumerator name='LT_OP_DIV' value='40'/>
      <enumerator name='LT_OP_ATAN2' value='41'/>
      <enumerator name='LT_OP_EQ' value='42'/>
      <enumerator name='LT_OP_NE' value='43'/>
      <enumerator name='LT_OP_LT' value='44'/>
      <enumerator name='LT_OP_LE' value='45'/>
      <enumerator name='LT_OP_GT' value='46'/>
      <enumerator name='LT_OP_GE' value='47'/>
      <enumerator name='LT_OP_AND' value='48'/>
      <enumerator name='LT_OP_OR' value='49'/>
      <enumerator name='LT_OP_XOR' value='50'/>
      <enumerator name='LT_OP_WHERE' value='51'/>
      <enumerator name='LT_OP_CLAMP' value='52'/>
    </enum-decl>
    <enum-decl name='lt_order' id='e485bb6f'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='LT_ORDER_SEQUENTIAL' value='0'/>
      <enumerator name='LT_ORDER_SHUFFLE' value='1'/>
      <enumerator name='LT_ORDER_BLOCKS' value='2'/>
      <enumerator name='LT_ORDER_LENGTHS' value='3'/>
    </enum-decl>
    <enum-decl name='lt_reduction' id='04a0608a'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='LT_REDUCE_SUM' value='1'/>
      <enumerator name='LT_REDUCE_PRODUCT' value='2'/>
      <enumerator name='LT_REDUCE_MEAN' value='3'/>
      <enumerator name='LT_REDUCE_VARIANCE' value='4'/>
      <enumerator name='LT_REDUCE_DEVIATION' value='5'/>
      <enumerator name='LT_REDUCE_MIN' value='6'/>
      <enumerator name='LT_REDUCE_MAX' value='7'/>
      <enumerator name='LT_REDUCE_ARGMIN' value='8'/>
      <enumerator name='LT_REDUCE_ARGMAX' value='9'/>
      <enumerator name='LT_REDUCE_DOT' value='10'/>
      <enumerator name='LT_REDUCE_COSINE' value='11'/>
      <enumerator name='LT_REDUCE_DISTANCE' value='12'/>
    </enum-decl>
    <enum-decl name='lt_save_stage' id='e665e345'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='LT_SAVE_CAPTURED' value='0'/>
      <enumerator name='LT_SAVE_DURABLE' value='1'/>
    </enum-decl>
    <enum-decl name='lt_tail' id='1257c5db'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='LT_TAIL_KEEP' value='0'/>
      <enumerator name='LT_TAIL_DROP' value='1'/>
      <enumerator name='LT_TAIL_PAD' value='2'/>
    </enum-decl>
    <enum-decl name='lt_write_unit' id='3857f84b'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='LT_WRITE_TENSOR' value='0'/>
      <enumerator name='LT_WRITE_ROWS' value='1'/>
      <enumerator name='LT_WRITE_ELEMENTS' value='2'/>
    </enum-decl>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <array-type-def dimensions='1' type-id='9da381c4' size-in-bits='512' id='e9d3a943'>
      <subrange length='8' type-id='f0981eeb' id='56e0c0b1'/>
    </array-type-def>
    <type-decl name='long int' size-in-bits='64' id='95e97e5f'/>
    <class-decl name='lt_allocator_opts' size-in-bits='512' is-struct='yes' visibility='default' id='f0149516'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='limit_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='limit_fraction' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='cache_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='get' type-id='a098e529' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='put' type-id='8b16c4fc' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_allocator_stats' size-in-bits='448' is-struct='yes' visibility='default' id='9b78ebab'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='used_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='cached_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='peak_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='limit_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='allocations' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='reuses' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_appender_opts' size-in-bits='320' is-struct='yes' visibility='default' id='8adf6654'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='context' type-id='0f087a91' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='stream' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='format' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_arg' size-in-bits='256' is-struct='yes' visibility='default' id='3b2c032e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='tensor' type-id='b9145396' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='dtype' type-id='cfaaa903' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='real' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='integer' type-id='9da381c4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_array' size-in-bits='768' is-struct='yes' visibility='default' id='17b11bf7'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='dtype' type-id='cfaaa903' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='rank' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='shape' type-id='e9d3a943' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_comm_id' size-in-bits='1024' is-struct='yes' visibility='default' id='24e9c766'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='bytes' type-id='e3204322' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_comm_opts' size-in-bits='192' is-struct='yes' visibility='default' id='4a484f89'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='exchange_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='timeout_ms' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_compute_opts' size-in-bits='384' is-struct='yes' visibility='default' id='50213f02'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='context' type-id='0f087a91' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='stream' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='dest' type-id='8bfe6f7f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='dtype' type-id='cfaaa903' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_context_opts' size-in-bits='896' is-struct='yes' visibility='default' id='bc8e7620'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='staging_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='engine' type-id='6fad3aa3' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='threads' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='io_depth' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='max_open_files' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='isa' type-id='072fc874' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='chunk_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='disk_cache' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='disk_cache_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='s3_endpoint' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='s3_region' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='s3_profile' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='s3_credentials' type-id='95b189f8' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='s3_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='s3_release' type-id='4157e7da' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_dataset_opts' size-in-bits='384' is-struct='yes' visibility='default' id='6cd9c5c9'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='context' type-id='0f087a91' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='copy_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='cache_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='progress' type-id='d98bbe94' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='progress_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_declaration' size-in-bits='384' is-struct='yes' visibility='default' id='da6ba416'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name_len' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='dtype' type-id='cfaaa903' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='rank' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='shape' type-id='505bed1a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='reserved' type-id='c1c22e6c' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_device' size-in-bits='64' is-struct='yes' visibility='default' id='728d0a30'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='type' type-id='cf850c24' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='index' type-id='95e97e5e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_device_info' size-in-bits='2368' is-struct='yes' visibility='default' id='6f68bcad'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='free_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='total_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='major' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='minor' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='driver_version' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='multiprocessors' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='name' type-id='d1617432' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_dlpack_opts' size-in-bits='256' is-struct='yes' visibility='default' id='cd449cae'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='stream' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='consumer_stream' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_error' size-in-bits='8192' is-struct='yes' visibility='default' id='a92616d8'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='code' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='message' type-id='b54257c4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_field' size-in-bits='2304' is-struct='yes' visibility='default' id='0cce997a'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='shards' type-id='64d1a852' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='window' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='stride' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='offsets' type-id='64d1a852' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='max_length' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='pad_multiple' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='pad' type-id='3b2c032e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='scale' type-id='3b2c032e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='shift' type-id='3b2c032e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1344'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1408'>
        <var-decl name='dtype' type-id='cfaaa903' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1440'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1472'>
        <var-decl name='extras' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1536'>
        <var-decl name='end_token' type-id='3b2c032e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1792'>
        <var-decl name='row_offset' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='crop' type-id='713a56f5' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1920'>
        <var-decl name='crop_rank' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1984'>
        <var-decl name='crop_stride' type-id='713a56f5' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2048'>
        <var-decl name='crops' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2112'>
        <var-decl name='paths' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2176'>
        <var-decl name='member' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2240'>
        <var-decl name='file_flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_file_opts' size-in-bits='768' is-struct='yes' visibility='default' id='5fa4f45b'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='context' type-id='0f087a91' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='release' type-id='4157e7da' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='release_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='raw' type-id='e546293b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='raw_offset' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='timeout_ms' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='progress' type-id='d98bbe94' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='progress_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='strip_prefix' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_group' size-in-bits='256' is-struct='yes' visibility='default' id='47996ae1'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='tensors' type-id='64d1a852' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='reserved' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_group_part' size-in-bits='128' is-struct='yes' visibility='default' id='f4c9927b'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='start' type-id='505bed1a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='dtype' type-id='cfaaa903' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_layout' size-in-bits='320' is-struct='yes' visibility='default' id='5f6787b8'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='dtype' type-id='cfaaa903' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='rank' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='shape' type-id='505bed1a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='strides' type-id='505bed1a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='itemsize' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_link_stats' size-in-bits='384' is-struct='yes' visibility='default' id='d22133a6'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='libcurl' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='latency' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='rate_one' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='rate_many' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='connections' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='ignores_ranges' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_load_item' size-in-bits='256' is-struct='yes' visibility='default' id='a6392684'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='source' type-id='8bfe6f7f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='dest' type-id='8bfe6f7f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='dtype' type-id='cfaaa903' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='device' type-id='728d0a30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_load_opts' size-in-bits='832' is-struct='yes' visibility='default' id='0d7eeef1'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='context' type-id='0f087a91' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='device' type-id='728d0a30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='stream' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='alloc' type-id='710dd682' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='alloc_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='dtype' type-id='cfaaa903' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='streams' type-id='7acd98a2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='stream_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='max_pending' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='progress' type-id='d98bbe94' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='progress_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_loader_opts' size-in-bits='896' is-struct='yes' visibility='default' id='d6a20b20'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='batch_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='seed' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='indices' type-id='8bfe6f7f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='block_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='device' type-id='728d0a30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='stream' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='order' type-id='e485bb6f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='544'>
        <var-decl name='tail' type-id='1257c5db' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='rank' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='608'>
        <var-decl name='world' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='depth' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='672'>
        <var-decl name='blocks_mixed' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='progress' type-id='d98bbe94' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='progress_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='epoch' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_loader_status' size-in-bits='1088' is-struct='yes' visibility='default' id='1fc11f3c'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='epoch' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='position' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='steps_left' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='ready' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='batches' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='bytes_cached' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='bytes_cold' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='waits' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='wait_read_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='wait_gather_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='wait_gpu_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='warning' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='step' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='taken' type-id='713a56f5' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='sources' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='seed' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_mapping_opts' size-in-bits='192' is-struct='yes' visibility='default' id='dc3f9f63'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='context' type-id='0f087a91' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_meta' size-in-bits='192' is-struct='yes' visibility='default' id='a011d113'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='type' type-id='305cf145' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='dtype' type-id='cfaaa903' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='' type-id='ac5ab595' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_meta_array' size-in-bits='128' is-struct='yes' visibility='default' id='85e6ab79'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='items' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_mix_opts' size-in-bits='320' is-struct='yes' visibility='default' id='d9272f2b'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='weights' type-id='a6370261' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='samples' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='progress' type-id='d98bbe94' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='progress_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_pair' size-in-bits='256' is-struct='yes' visibility='default' id='8a31e2be'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='key' type-id='1c6bc6c1' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='value' type-id='1c6bc6c1' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_place_opts' size-in-bits='256' is-struct='yes' visibility='default' id='62231b68'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='context' type-id='0f087a91' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='device' type-id='728d0a30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='stream' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_progress' size-in-bits='448' is-struct='yes' visibility='default' id='a3341e81'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='tensors_done' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='tensors_total' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='bytes_done' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='bytes_total' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='bytes_read' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='bytes_direct' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_report' size-in-bits='576' is-struct='yes' visibility='default' id='05d7c91c'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='path' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='error' type-id='2ced38a5' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='tensor' type-id='1c6bc6c1' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='checksums' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='bytes_read' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='bytes_written' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='remarks' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_s3_credentials' size-in-bits='320' is-struct='yes' visibility='default' id='7e50c4fd'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='access_key_id' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='secret_access_key' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='session_token' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='expires' type-id='9da381c4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_sample_opts' size-in-bits='320' is-struct='yes' visibility='default' id='d8b9b8cf'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='seed' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='epoch' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='progress' type-id='d98bbe94' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='progress_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_save_info' size-in-bits='320' is-struct='yes' visibility='default' id='91c6c560'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='format' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='shards' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_save_item' size-in-bits='320' is-struct='yes' visibility='default' id='9f384533'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='tensor' type-id='8bfe6f7f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='name_len' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='dtype' type-id='cfaaa903' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='reserved' type-id='6f7eb9e8' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_save_opts' size-in-bits='960' is-struct='yes' visibility='default' id='4eaf210a'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='context' type-id='0f087a91' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='stream' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='metadata' type-id='6dae6ded' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='metadata_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='shard_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='snapshot_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='dtype' type-id='cfaaa903' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='544'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='origin' type-id='f4bf2fbf' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='lock_timeout_ms' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='buffer' type-id='477ba0c5' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='buffer_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='file_name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='record_offsets' type-id='5d6479ae' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_scaling' size-in-bits='384' is-struct='yes' visibility='default' id='4f04a3ff'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='scheme' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='stored_name' type-id='1c6bc6c1' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='stored_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='bits' type-id='a0eb0f08' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_scan_opts' size-in-bits='320' is-struct='yes' visibility='default' id='2d415ada'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='context' type-id='0f087a91' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='stream' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='dtypes' type-id='96ae1fff' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_span' size-in-bits='448' is-struct='yes' visibility='default' id='3cd7bdd6'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='index' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='offset' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='nbytes' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='last' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='reserved' type-id='c1c22e6c' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_split_opts' size-in-bits='192' is-struct='yes' visibility='default' id='696c54b9'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='seed' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='order' type-id='e485bb6f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_stats' size-in-bits='9024' is-struct='yes' visibility='default' id='f7e21215'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='count' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='nan' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='inf' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='zeros' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='negative' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='positive' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='min' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='max' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='mean' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='std' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='bin_start' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='bin_width' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='bins' type-id='8c0404f5' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_stats_opts' size-in-bits='384' is-struct='yes' visibility='default' id='422d541c'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='context' type-id='0f087a91' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='stream' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='progress' type-id='d98bbe94' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='progress_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_store_opts' size-in-bits='576' is-struct='yes' visibility='default' id='02b9345e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='context' type-id='0f087a91' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='report' type-id='70346d91' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='report_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='raw' type-id='e546293b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='raw_offset' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='progress' type-id='d98bbe94' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='progress_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_str' size-in-bits='128' is-struct='yes' visibility='default' id='1c6bc6c1'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='data' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='len' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_streamer_opts' size-in-bits='704' is-struct='yes' visibility='default' id='7bb247a0'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='context' type-id='0f087a91' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='device' type-id='728d0a30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='stream' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='budget' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='order' type-id='ee21e71c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='order_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='dtype' type-id='cfaaa903' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='544'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='parts' type-id='2d233f62' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='demand_groups' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_streamer_stats' size-in-bits='512' is-struct='yes' visibility='default' id='51591381'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='bytes_used' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='bytes_peak' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='bytes_kept' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='bytes_loaded' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='acquires' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='waits' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='wait_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_wrap_opts' size-in-bits='320' is-struct='yes' visibility='default' id='7b5cf38d'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='device' type-id='728d0a30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='release' type-id='4157e7da' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='release_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='lt_write_opts' size-in-bits='320' is-struct='yes' visibility='default' id='841a7e10'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='unit' type-id='3857f84b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='stream' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='progress' type-id='d98bbe94' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='progress_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int32_t' type-id='95e97e5e' id='33f57a65'/>
    <typedef-decl name='__int64_t' type-id='95e97e5f' id='0c9942d2'/>
    <typedef-decl name='__uint32_t' type-id='f0981eec' id='62f1140c'/>
    <typedef-decl name='__uint64_t' type-id='f0981eeb' id='8910171f'/>
    <typedef-decl name='__uint8_t' type-id='002ac4a6' id='c51d6389'/>
    <typedef-decl name='int32_t' type-id='33f57a65' id='3ff5601b'/>
    <typedef-decl name='int64_t' type-id='0c9942d2' id='9da381c4'/>
    <typedef-decl name='lt_alloc_fn' type-id='ec36c556' id='ae1b12cf'/>
    <typedef-decl name='lt_allocator_get_fn' type-id='ac2d40a6' id='dc2129e2'/>
    <typedef-decl name='lt_allocator_put_fn' type-id='9fc824cd' id='74ca9eb5'/>
    <typedef-decl name='lt_buffer_fn' type-id='f588b6ce' id='cd82b504'/>
    <typedef-decl name='lt_host_fn' type-id='c5c76c9c' id='658ca5d8'/>
    <typedef-decl name='lt_name_fn' type-id='e7603fe8' id='d2d888f7'/>
    <typedef-decl name='lt_progress_fn' type-id='911ceb5c' id='0970a297'/>
    <typedef-decl name='lt_release_fn' type-id='c5c76c9c' id='4d7cc48f'/>
    <typedef-decl name='lt_report_fn' type-id='61d07463' id='6ee5221c'/>
    <typedef-decl name='lt_s3_credentials_fn' type-id='2856c9ee' id='3b4e01d3'/>
    <typedef-decl name='lt_stats_fn' type-id='f4d9a02e' id='479eb7f5'/>
    <typedef-decl name='size_t' type-id='f0981eeb' id='b59d7dce'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <typedef-decl name='uint8_t' type-id='c51d6389' id='b96825af'/>
    <array-type-def dimensions='1' type-id='8f92235e' size-in-bits='96' id='6f7eb9e8'>
      <subrange length='3' type-id='f0981eeb' id='56f209d2'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='8192' id='8c0404f5'>
      <subrange length='128' type-id='f0981eeb' id='1eb1687a'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='128' id='c1c22e6c'>
      <subrange length='2' type-id='f0981eeb' id='52efc4ef'/>
    </array-type-def>
    <union-decl name='__anonymous_union__' size-in-bits='128' is-anonymous='yes' visibility='default' id='ac5ab595'>
      <data-member access='public'>
        <var-decl name='integer' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public'>
        <var-decl name='real' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public'>
        <var-decl name='text' type-id='1c6bc6c1' visibility='default'/>
      </data-member>
      <data-member access='public'>
        <var-decl name='array' type-id='85e6ab79' visibility='default'/>
      </data-member>
    </union-decl>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <type-decl name='unsigned char' size-in-bits='8' id='002ac4a6'/>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eec'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eeb'/>
    <pointer-type-def type-id='4572a18f' size-in-bits='64' id='3cfca5d7'/>
    <pointer-type-def type-id='3cfca5d7' size-in-bits='64' id='feb94d47'/>
    <pointer-type-def type-id='9089c088' size-in-bits='64' id='2e154b9e'/>
    <pointer-type-def type-id='2e154b9e' size-in-bits='64' id='3f862c5c'/>
    <pointer-type-def type-id='b95ce506' size-in-bits='64' id='a344c280'/>
    <pointer-type-def type-id='5b326b0e' size-in-bits='64' id='faf907f8'/>
    <pointer-type-def type-id='d192c89d' size-in-bits='64' id='5c61f951'/>
    <pointer-type-def type-id='fd91c4d9' size-in-bits='64' id='e8e139cd'/>
    <pointer-type-def type-id='798dedd0' size-in-bits='64' id='34879eea'/>
    <pointer-type-def type-id='a814082c' size-in-bits='64' id='8347ebfe'/>
    <pointer-type-def type-id='a84c031d' size-in-bits='64' id='26a90f95'/>
    <pointer-type-def type-id='26a90f95' size-in-bits='64' id='9b23c9ad'/>
    <pointer-type-def type-id='9b23c9ad' size-in-bits='64' id='c0563f85'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <pointer-type-def type-id='403dbc71' size-in-bits='64' id='e5f872ed'/>
    <pointer-type-def type-id='48d47514' size-in-bits='64' id='803c4f0e'/>
    <pointer-type-def type-id='03795da3' size-in-bits='64' id='4454d6ef'/>
    <pointer-type-def type-id='7ac4acc9' size-in-bits='64' id='ac8839a5'/>
    <pointer-type-def type-id='2b7aac04' size-in-bits='64' id='f6ddcd66'/>
    <pointer-type-def type-id='30bd2039' size-in-bits='64' id='8390989d'/>
    <pointer-type-def type-id='69efa999' size-in-bits='64' id='02cfa91d'/>
    <qualified-type-def type-id='80f4b756' const='yes' id='b99c00c9'/>
    <pointer-type-def type-id='b99c00c9' size-in-bits='64' id='13956559'/>
    <pointer-type-def type-id='80f4b756' size-in-bits='64' id='7d3cd834'/>
    <qualified-type-def type-id='a0eb0f08' const='yes' id='c80c3491'/>
    <pointer-type-def type-id='c80c3491' size-in-bits='64' id='a6370261'/>
    <qualified-type-def type-id='95e97e5e' const='yes' id='2448a865'/>
    <pointer-type-def type-id='2448a865' size-in-bits='64' id='6d60f45d'/>
    <qualified-type-def type-id='9da381c4' const='yes' id='f07b7694'/>
    <pointer-type-def type-id='f07b7694' size-in-bits='64' id='505bed1a'/>
    <pointer-type-def type-id='801d1525' size-in-bits='64' id='474e5411'/>
    <pointer-type-def type-id='2d5878b9' size-in-bits='64' id='bcd4307d'/>
    <pointer-type-def type-id='01ea4608' size-in-bits='64' id='277d139a'/>
    <qualified-type-def type-id='f0149516' const='yes' id='fabf2279'/>
    <pointer-type-def type-id='fabf2279' size-in-bits='64' id='0de308a9'/>
    <qualified-type-def type-id='1179f5dd' const='yes' id='e336156e'/>
    <pointer-type-def type-id='e336156e' size-in-bits='64' id='f2237a0c'/>
    <qualified-type-def type-id='8adf6654' const='yes' id='887ee931'/>
    <pointer-type-def type-id='887ee931' size-in-bits='64' id='fac8f581'/>
    <qualified-type-def type-id='17b11bf7' const='yes' id='a182bed2'/>
    <pointer-type-def type-id='a182bed2' size-in-bits='64' id='38d2a068'/>
    <qualified-type-def type-id='3db3785a' const='yes' id='7d3b5dcf'/>
    <pointer-type-def type-id='7d3b5dcf' size-in-bits='64' id='0974cf7f'/>
    <qualified-type-def type-id='c8d01016' const='yes' id='f7e920e5'/>
    <pointer-type-def type-id='f7e920e5' size-in-bits='64' id='12fea5dd'/>
    <qualified-type-def type-id='24e9c766' const='yes' id='e7e96113'/>
    <pointer-type-def type-id='e7e96113' size-in-bits='64' id='4d640cbb'/>
    <qualified-type-def type-id='4a484f89' const='yes' id='1c79a18c'/>
    <pointer-type-def type-id='1c79a18c' size-in-bits='64' id='79797852'/>
    <qualified-type-def type-id='50213f02' const='yes' id='b5423201'/>
    <pointer-type-def type-id='b5423201' size-in-bits='64' id='8234f9b1'/>
    <qualified-type-def type-id='bc8e7620' const='yes' id='1854dc13'/>
    <pointer-type-def type-id='1854dc13' size-in-bits='64' id='8696adbb'/>
    <qualified-type-def type-id='909c2a56' const='yes' id='e27a6e4f'/>
    <pointer-type-def type-id='e27a6e4f' size-in-bits='64' id='ebbbc8ff'/>
    <qualified-type-def type-id='6cd9c5c9' const='yes' id='da14a34e'/>
    <pointer-type-def type-id='da14a34e' size-in-bits='64' id='b27d366c'/>
    <qualified-type-def type-id='da6ba416' const='yes' id='0294ceff'/>
    <pointer-type-def type-id='0294ceff' size-in-bits='64' id='e541994f'/>
    <qualified-type-def type-id='cd449cae' const='yes' id='708d4e4f'/>
    <pointer-type-def type-id='708d4e4f' size-in-bits='64' id='937268ff'/>
    <qualified-type-def type-id='cfaaa903' const='yes' id='c6511b4f'/>
    <pointer-type-def type-id='c6511b4f' size-in-bits='64' id='96ae1fff'/>
    <qualified-type-def type-id='a92616d8' const='yes' id='e4391fcd'/>
    <pointer-type-def type-id='e4391fcd' size-in-bits='64' id='2ced38a5'/>
    <qualified-type-def type-id='c0cb6d7a' const='yes' id='6e849de3'/>
    <pointer-type-def type-id='6e849de3' size-in-bits='64' id='c3c4636b'/>
    <qualified-type-def type-id='0cce997a' const='yes' id='1ca0a323'/>
    <pointer-type-def type-id='1ca0a323' size-in-bits='64' id='19e0a72b'/>
    <qualified-type-def type-id='6f4ab5e8' const='yes' id='9bd4a48f'/>
    <pointer-type-def type-id='9bd4a48f' size-in-bits='64' id='f4bf2fbf'/>
    <qualified-type-def type-id='5fa4f45b' const='yes' id='3e00678e'/>
    <pointer-type-def type-id='3e00678e' size-in-bits='64' id='3ea3272c'/>
    <qualified-type-def type-id='47996ae1' const='yes' id='aef35980'/>
    <pointer-type-def type-id='aef35980' size-in-bits='64' id='1316269e'/>
    <qualified-type-def type-id='f4c9927b' const='yes' id='9ae5687c'/>
    <pointer-type-def type-id='9ae5687c' size-in-bits='64' id='2d233f62'/>
    <qualified-type-def type-id='5f6787b8' const='yes' id='cb62a293'/>
    <pointer-type-def type-id='cb62a293' size-in-bits='64' id='e546293b'/>
    <qualified-type-def type-id='a6392684' const='yes' id='2319fc6d'/>
    <pointer-type-def type-id='2319fc6d' size-in-bits='64' id='88e823c5'/>
    <qualified-type-def type-id='0d7eeef1' const='yes' id='c4d28a4c'/>
    <pointer-type-def type-id='c4d28a4c' size-in-bits='64' id='3d6fde92'/>
    <qualified-type-def type-id='5e1b44d9' const='yes' id='e17830b6'/>
    <pointer-type-def type-id='e17830b6' size-in-bits='64' id='8c348594'/>
    <qualified-type-def type-id='d6a20b20' const='yes' id='411f8c69'/>
    <pointer-type-def type-id='411f8c69' size-in-bits='64' id='c7a9cd79'/>
    <qualified-type-def type-id='8eea0c40' const='yes' id='2881e649'/>
    <pointer-type-def type-id='2881e649' size-in-bits='64' id='277dadd9'/>
    <qualified-type-def type-id='dc3f9f63' const='yes' id='98c4dff0'/>
    <pointer-type-def type-id='98c4dff0' size-in-bits='64' id='57ec642e'/>
    <qualified-type-def type-id='a011d113' const='yes' id='aa4cef04'/>
    <pointer-type-def type-id='aa4cef04' size-in-bits='64' id='451c856a'/>
    <qualified-type-def type-id='60843641' const='yes' id='64bd9726'/>
    <pointer-type-def type-id='64bd9726' size-in-bits='64' id='a274c7e4'/>
    <qualified-type-def type-id='d9272f2b' const='yes' id='9f53390c'/>
    <pointer-type-def type-id='9f53390c' size-in-bits='64' id='f602f6d2'/>
    <qualified-type-def type-id='8a31e2be' const='yes' id='cb3b8255'/>
    <pointer-type-def type-id='cb3b8255' size-in-bits='64' id='6dae6ded'/>
    <qualified-type-def type-id='62231b68' const='yes' id='257bc80b'/>
    <pointer-type-def type-id='257bc80b' size-in-bits='64' id='22dc0bf3'/>
    <qualified-type-def type-id='a3341e81' const='yes' id='b6a07822'/>
    <pointer-type-def type-id='b6a07822' size-in-bits='64' id='869cf498'/>
    <qualified-type-def type-id='05d7c91c' const='yes' id='888b9307'/>
    <pointer-type-def type-id='888b9307' size-in-bits='64' id='20b8afd7'/>
    <qualified-type-def type-id='d8b9b8cf' const='yes' id='7bda53e2'/>
    <pointer-type-def type-id='7bda53e2' size-in-bits='64' id='c0b1e3d8'/>
    <qualified-type-def type-id='9f384533' const='yes' id='0f3bf952'/>
    <pointer-type-def type-id='0f3bf952' size-in-bits='64' id='7369b7e8'/>
    <qualified-type-def type-id='4eaf210a' const='yes' id='5f570e6f'/>
    <pointer-type-def type-id='5f570e6f' size-in-bits='64' id='5b0b769f'/>
    <qualified-type-def type-id='2d415ada' const='yes' id='7e526f67'/>
    <pointer-type-def type-id='7e526f67' size-in-bits='64' id='28c53637'/>
    <qualified-type-def type-id='27188cba' const='yes' id='46bd6751'/>
    <pointer-type-def type-id='46bd6751' size-in-bits='64' id='d729e6a1'/>
    <qualified-type-def type-id='696c54b9' const='yes' id='86a30a3e'/>
    <pointer-type-def type-id='86a30a3e' size-in-bits='64' id='06a8dd7c'/>
    <qualified-type-def type-id='f7e21215' const='yes' id='6a02be48'/>
    <pointer-type-def type-id='6a02be48' size-in-bits='64' id='4451b446'/>
    <qualified-type-def type-id='422d541c' const='yes' id='956bf27b'/>
    <pointer-type-def type-id='956bf27b' size-in-bits='64' id='89ee7583'/>
    <qualified-type-def type-id='02b9345e' const='yes' id='0ba3c075'/>
    <pointer-type-def type-id='0ba3c075' size-in-bits='64' id='b1c7d58d'/>
    <qualified-type-def type-id='7bb247a0' const='yes' id='2bdb70ad'/>
    <pointer-type-def type-id='2bdb70ad' size-in-bits='64' id='91722485'/>
    <qualified-type-def type-id='bfed2247' const='yes' id='72ea73f8'/>
    <pointer-type-def type-id='72ea73f8' size-in-bits='64' id='b9145396'/>
    <qualified-type-def type-id='145bae5f' const='yes' id='2375673a'/>
    <pointer-type-def type-id='2375673a' size-in-bits='64' id='e1d13e30'/>
    <qualified-type-def type-id='7b5cf38d' const='yes' id='ba3913c8'/>
    <pointer-type-def type-id='ba3913c8' size-in-bits='64' id='09da4cc6'/>
    <qualified-type-def type-id='841a7e10' const='yes' id='80a54013'/>
    <pointer-type-def type-id='80a54013' size-in-bits='64' id='bd2419bb'/>
    <qualified-type-def type-id='b59d7dce' const='yes' id='d0fa5dde'/>
    <pointer-type-def type-id='d0fa5dde' size-in-bits='64' id='ee21e71c'/>
    <qualified-type-def type-id='9c313c2d' const='yes' id='c3b7ba7d'/>
    <pointer-type-def type-id='c3b7ba7d' size-in-bits='64' id='713a56f5'/>
    <pointer-type-def type-id='14787bff' size-in-bits='64' id='7af1f923'/>
    <pointer-type-def type-id='a0eb0f08' size-in-bits='64' id='7408d286'/>
    <pointer-type-def type-id='665cba33' size-in-bits='64' id='a09357cf'/>
    <pointer-type-def type-id='76eae593' size-in-bits='64' id='496b76bf'/>
    <pointer-type-def type-id='d8b2549b' size-in-bits='64' id='115f3517'/>
    <pointer-type-def type-id='7240b551' size-in-bits='64' id='bd84cb6d'/>
    <pointer-type-def type-id='d217f4c9' size-in-bits='64' id='c7cad7fd'/>
    <pointer-type-def type-id='5a312308' size-in-bits='64' id='fa3acf0a'/>
    <pointer-type-def type-id='340f738b' size-in-bits='64' id='077abfff'/>
    <pointer-type-def type-id='ca9b2540' size-in-bits='64' id='e21d4de2'/>
    <pointer-type-def type-id='335bfbbf' size-in-bits='64' id='6ce6960b'/>
    <pointer-type-def type-id='5bdae138' size-in-bits='64' id='6d3b4022'/>
    <pointer-type-def type-id='274e0b28' size-in-bits='64' id='81a249b2'/>
    <pointer-type-def type-id='ba28086c' size-in-bits='64' id='522f4c7e'/>
    <pointer-type-def type-id='c660feab' size-in-bits='64' id='4f5c0ed7'/>
    <pointer-type-def type-id='1817eb02' size-in-bits='64' id='3764861c'/>
    <pointer-type-def type-id='038d9dda' size-in-bits='64' id='510ec1a4'/>
    <pointer-type-def type-id='8c7cc8f3' size-in-bits='64' id='abb3f827'/>
    <pointer-type-def type-id='e0cb760a' size-in-bits='64' id='f6fa506c'/>
    <pointer-type-def type-id='23cb08b3' size-in-bits='64' id='5234ee6f'/>
    <pointer-type-def type-id='0c2efc32' size-in-bits='64' id='50a95d84'/>
    <pointer-type-def type-id='e21d9d5b' size-in-bits='64' id='9a372abf'/>
    <pointer-type-def type-id='91466468' size-in-bits='64' id='18c20fd2'/>
    <pointer-type-def type-id='dccf1153' size-in-bits='64' id='8e940b57'/>
    <pointer-type-def type-id='2d5ee44b' size-in-bits='64' id='55ad31e7'/>
    <pointer-type-def type-id='218ca486' size-in-bits='64' id='d6af1fc8'/>
    <pointer-type-def type-id='b22c639c' size-in-bits='64' id='795b38b6'/>
    <pointer-type-def type-id='8cbe2c7c' size-in-bits='64' id='e59b9b8e'/>
    <pointer-type-def type-id='5325f0e9' size-in-bits='64' id='60497e95'/>
    <pointer-type-def type-id='9193c996' size-in-bits='64' id='51d50e50'/>
    <pointer-type-def type-id='1c7f2dfc' size-in-bits='64' id='a4fea57e'/>
    <pointer-type-def type-id='3c0d79e3' size-in-bits='64' id='a470e597'/>
    <pointer-type-def type-id='79d3e59d' size-in-bits='64' id='c135d9c9'/>
    <pointer-type-def type-id='0c032575' size-in-bits='64' id='99fc5631'/>
    <pointer-type-def type-id='5ad9ebbc' size-in-bits='64' id='fa08f1c6'/>
    <pointer-type-def type-id='91d9e57d' size-in-bits='64' id='ff3e2919'/>
    <pointer-type-def type-id='a9092deb' size-in-bits='64' id='2bfbe63f'/>
    <pointer-type-def type-id='bea80f7f' size-in-bits='64' id='44cfc413'/>
    <pointer-type-def type-id='28801a2c' size-in-bits='64' id='a2173ffe'/>
    <pointer-type-def type-id='57bb0bee' size-in-bits='64' id='3e9bff48'/>
    <pointer-type-def type-id='2f123e09' size-in-bits='64' id='b07c688d'/>
    <pointer-type-def type-id='2089016a' size-in-bits='64' id='5392711c'/>
    <pointer-type-def type-id='61e313be' size-in-bits='64' id='754b2bd8'/>
    <pointer-type-def type-id='e904ea77' size-in-bits='64' id='00891e63'/>
    <pointer-type-def type-id='459afdf2' size-in-bits='64' id='0a417e0c'/>
    <pointer-type-def type-id='587fbb7a' size-in-bits='64' id='f7325794'/>
    <pointer-type-def type-id='220c7dbf' size-in-bits='64' id='fe09e3ab'/>
    <pointer-type-def type-id='de257379' size-in-bits='64' id='bf614875'/>
    <pointer-type-def type-id='0121f9b1' size-in-bits='64' id='a8846825'/>
    <pointer-type-def type-id='d01628b4' size-in-bits='64' id='563acebe'/>
    <pointer-type-def type-id='8ec8125d' size-in-bits='64' id='ee487821'/>
    <pointer-type-def type-id='5c49fd45' size-in-bits='64' id='338446e9'/>
    <pointer-type-def type-id='55932cda' size-in-bits='64' id='c58a2ee4'/>
    <pointer-type-def type-id='9fc94760' size-in-bits='64' id='d3007dea'/>
    <pointer-type-def type-id='a49b5788' size-in-bits='64' id='234a1802'/>
    <pointer-type-def type-id='8d57b29b' size-in-bits='64' id='21c1f1ef'/>
    <pointer-type-def type-id='45541ceb' size-in-bits='64' id='c0f9680f'/>
    <pointer-type-def type-id='bd37461c' size-in-bits='64' id='986b918e'/>
    <pointer-type-def type-id='dfebc3c6' size-in-bits='64' id='e6fdabb8'/>
    <pointer-type-def type-id='39d4095c' size-in-bits='64' id='17465a8e'/>
    <pointer-type-def type-id='e0513b8e' size-in-bits='64' id='87aa2e50'/>
    <pointer-type-def type-id='cca84220' size-in-bits='64' id='53e04412'/>
    <pointer-type-def type-id='646e4207' size-in-bits='64' id='b0855353'/>
    <pointer-type-def type-id='6dc98737' size-in-bits='64' id='d3450ea3'/>
    <pointer-type-def type-id='57d17adf' size-in-bits='64' id='df87f563'/>
    <pointer-type-def type-id='1aa88087' size-in-bits='64' id='88519fcb'/>
    <pointer-type-def type-id='201cde8f' size-in-bits='64' id='57832873'/>
    <pointer-type-def type-id='a2ccbba0' size-in-bits='64' id='8e5c351a'/>
    <pointer-type-def type-id='64802b61' size-in-bits='64' id='f343b2dd'/>
    <pointer-type-def type-id='0336774f' size-in-bits='64' id='da5188c3'/>
    <pointer-type-def type-id='9e29dce2' size-in-bits='64' id='d9f64d0c'/>
    <pointer-type-def type-id='2191671b' size-in-bits='64' id='f1a80587'/>
    <pointer-type-def type-id='b9f63e04' size-in-bits='64' id='7d0a9ed6'/>
    <pointer-type-def type-id='3dba9c2c' size-in-bits='64' id='52831be6'/>
    <pointer-type-def type-id='d73947dd' size-in-bits='64' id='aa476309'/>
    <pointer-type-def type-id='81009fb8' size-in-bits='64' id='4a977fca'/>
    <pointer-type-def type-id='b148c2eb' size-in-bits='64' id='b408a0b7'/>
    <pointer-type-def type-id='c0152e91' size-in-bits='64' id='2ef77b8d'/>
    <pointer-type-def type-id='a2243ea3' size-in-bits='64' id='303f32c7'/>
    <pointer-type-def type-id='4d5271a8' size-in-bits='64' id='f10046aa'/>
    <pointer-type-def type-id='94e896f8' size-in-bits='64' id='e4292e32'/>
    <pointer-type-def type-id='b4e82da7' size-in-bits='64' id='81bf6293'/>
    <pointer-type-def type-id='9eea03aa' size-in-bits='64' id='ad0d2664'/>
    <pointer-type-def type-id='39a706e0' size-in-bits='64' id='8700415a'/>
    <pointer-type-def type-id='6e86230f' size-in-bits='64' id='ae7c0fa3'/>
    <pointer-type-def type-id='4aa27d0e' size-in-bits='64' id='3beff5c0'/>
    <pointer-type-def type-id='cf3afabf' size-in-bits='64' id='f8e4f0e3'/>
    <pointer-type-def type-id='8611fc24' size-in-bits='64' id='74e2e656'/>
    <pointer-type-def type-id='60f6e2ae' size-in-bits='64' id='9f7ecb88'/>
    <pointer-type-def type-id='e5e2bef6' size-in-bits='64' id='c5357550'/>
    <pointer-type-def type-id='e99a4cfe' size-in-bits='64' id='d0098a10'/>
    <pointer-type-def type-id='6ff79dab' size-in-bits='64' id='6224fd17'/>
    <pointer-type-def type-id='fbe795ac' size-in-bits='64' id='acb39d6e'/>
    <pointer-type-def type-id='837551e3' size-in-bits='64' id='d6473d6f'/>
    <pointer-type-def type-id='0226103d' size-in-bits='64' id='f4dde129'/>
    <pointer-type-def type-id='d5f7a612' size-in-bits='64' id='e75cc38c'/>
    <pointer-type-def type-id='3cb24bde' size-in-bits='64' id='539ab5d0'/>
    <pointer-type-def type-id='3e68d3ff' size-in-bits='64' id='3212d533'/>
    <pointer-type-def type-id='014297e4' size-in-bits='64' id='0b619906'/>
    <pointer-type-def type-id='97ccb32e' size-in-bits='64' id='3458c380'/>
    <pointer-type-def type-id='f7a02db2' size-in-bits='64' id='4235f354'/>
    <pointer-type-def type-id='b03d080b' size-in-bits='64' id='705b696f'/>
    <pointer-type-def type-id='9c3795e4' size-in-bits='64' id='61f8b3de'/>
    <pointer-type-def type-id='f8b8ed1c' size-in-bits='64' id='b9885c1e'/>
    <pointer-type-def type-id='e3a34a4d' size-in-bits='64' id='ad735b81'/>
    <pointer-type-def type-id='85835dce' size-in-bits='64' id='809fa8d0'/>
    <pointer-type-def type-id='b5fe9b76' size-in-bits='64' id='e3a87888'/>
    <pointer-type-def type-id='1ad076fe' size-in-bits='64' id='24a7b640'/>
    <pointer-type-def type-id='5f02017f' size-in-bits='64' id='d1f0fe33'/>
    <pointer-type-def type-id='bec79a33' size-in-bits='64' id='f18408d7'/>
    <pointer-type-def type-id='fa0cff56' size-in-bits='64' id='4bd79ee0'/>
    <pointer-type-def type-id='bf5e6b87' size-in-bits='64' id='1a530efb'/>
    <pointer-type-def type-id='13b073da' size-in-bits='64' id='3bca7224'/>
    <pointer-type-def type-id='bf5e6b88' size-in-bits='64' id='1a530efc'/>
    <pointer-type-def type-id='008a5b2c' size-in-bits='64' id='3b87e0b6'/>
    <pointer-type-def type-id='105cc1c1' size-in-bits='64' id='d9342735'/>
    <pointer-type-def type-id='fb3d1f48' size-in-bits='64' id='071ed8e2'/>
    <pointer-type-def type-id='e4209672' size-in-bits='64' id='2f898acc'/>
    <pointer-type-def type-id='008a5b2d' size-in-bits='64' id='3b87e0b7'/>
    <pointer-type-def type-id='68bb54b7' size-in-bits='64' id='37a61bb3'/>
    <pointer-type-def type-id='1e8226e6' size-in-bits='64' id='9f8dbb88'/>
    <pointer-type-def type-id='afbd0ae5' size-in-bits='64' id='8c58e649'/>
    <pointer-type-def type-id='3c42729e' size-in-bits='64' id='b9c55a68'/>
    <pointer-type-def type-id='8278d7d6' size-in-bits='64' id='5bae32f0'/>
    <pointer-type-def type-id='65ff8165' size-in-bits='64' id='f5a68111'/>
    <pointer-type-def type-id='4b1b6a9a' size-in-bits='64' id='1c564534'/>
    <pointer-type-def type-id='f319ab80' size-in-bits='64' id='948abe12'/>
    <pointer-type-def type-id='0da40a13' size-in-bits='64' id='439bae37'/>
    <pointer-type-def type-id='396dccc5' size-in-bits='64' id='4f4bc471'/>
    <pointer-type-def type-id='f22e54e3' size-in-bits='64' id='4910c977'/>
    <pointer-type-def type-id='9e5fa2f0' size-in-bits='64' id='23dad7a2'/>
    <pointer-type-def type-id='184939ac' size-in-bits='64' id='567567ae'/>
    <pointer-type-def type-id='cec79dc6' size-in-bits='64' id='a811c5d0'/>
    <pointer-type-def type-id='4e1a2e7d' size-in-bits='64' id='c2ec1a69'/>
    <pointer-type-def type-id='647eafbc' size-in-bits='64' id='3b3779d6'/>
    <pointer-type-def type-id='0e292375' size-in-bits='64' id='371bf389'/>
    <pointer-type-def type-id='42c26eec' size-in-bits='64' id='f1cf08b6'/>
    <pointer-type-def type-id='9403ee33' size-in-bits='64' id='822cf26f'/>
    <pointer-type-def type-id='4f39e448' size-in-bits='64' id='dd268f42'/>
    <pointer-type-def type-id='9cc3e15c' size-in-bits='64' id='282d558e'/>
    <pointer-type-def type-id='c4946268' size-in-bits='64' id='81a33cd2'/>
    <pointer-type-def type-id='f74bc8f7' size-in-bits='64' id='0998e5e3'/>
    <pointer-type-def type-id='86450060' size-in-bits='64' id='57fa638a'/>
    <pointer-type-def type-id='168b7138' size-in-bits='64' id='cdcef112'/>
    <pointer-type-def type-id='63bf9b9c' size-in-bits='64' id='35c09c4e'/>
    <pointer-type-def type-id='df1ec52a' size-in-bits='64' id='1682516c'/>
    <pointer-type-def type-id='300f323f' size-in-bits='64' id='83dcde5b'/>
    <pointer-type-def type-id='83c06caf' size-in-bits='64' id='da5cf84b'/>
    <pointer-type-def type-id='fc1eb3a2' size-in-bits='64' id='70c28dbc'/>
    <pointer-type-def type-id='0457cd98' size-in-bits='64' id='a5d970e2'/>
    <pointer-type-def type-id='a96854dd' size-in-bits='64' id='66e45199'/>
    <pointer-type-def type-id='8174d481' size-in-bits='64' id='cd414db5'/>
    <pointer-type-def type-id='ceb93310' size-in-bits='64' id='aa3e223a'/>
    <pointer-type-def type-id='9e344215' size-in-bits='64' id='0ccaff31'/>
    <pointer-type-def type-id='1673ccb2' size-in-bits='64' id='59c46b4c'/>
    <pointer-type-def type-id='57c09a44' size-in-bits='64' id='295a2546'/>
    <pointer-type-def type-id='fe9f0a23' size-in-bits='64' id='aeaab5e7'/>
    <pointer-type-def type-id='1f21a168' size-in-bits='64' id='dad6c1a2'/>
    <pointer-type-def type-id='a25d4c33' size-in-bits='64' id='f60b540f'/>
    <pointer-type-def type-id='fbb3aba8' size-in-bits='64' id='b9effdba'/>
    <pointer-type-def type-id='9da381c4' size-in-bits='64' id='cb785ebf'/>
    <pointer-type-def type-id='ae1b12cf' size-in-bits='64' id='710dd682'/>
    <pointer-type-def type-id='dc2129e2' size-in-bits='64' id='a098e529'/>
    <pointer-type-def type-id='74ca9eb5' size-in-bits='64' id='8b16c4fc'/>
    <pointer-type-def type-id='9b78ebab' size-in-bits='64' id='9ffaac7b'/>
    <pointer-type-def type-id='1179f5dd' size-in-bits='64' id='f211c68d'/>
    <pointer-type-def type-id='f211c68d' size-in-bits='64' id='b8fbb8e5'/>
    <pointer-type-def type-id='3db3785a' size-in-bits='64' id='e3207a58'/>
    <pointer-type-def type-id='e3207a58' size-in-bits='64' id='fe20c176'/>
    <pointer-type-def type-id='cd82b504' size-in-bits='64' id='477ba0c5'/>
    <pointer-type-def type-id='c8d01016' size-in-bits='64' id='6c88460c'/>
    <pointer-type-def type-id='6c88460c' size-in-bits='64' id='00866dd2'/>
    <pointer-type-def type-id='24e9c766' size-in-bits='64' id='8a93788c'/>
    <pointer-type-def type-id='5e417dd9' size-in-bits='64' id='0f087a91'/>
    <pointer-type-def type-id='c23cd700' size-in-bits='64' id='60417e2a'/>
    <pointer-type-def type-id='0f087a91' size-in-bits='64' id='65593461'/>
    <pointer-type-def type-id='909c2a56' size-in-bits='64' id='86e6f8cc'/>
    <pointer-type-def type-id='92d55c36' size-in-bits='64' id='005f9640'/>
    <qualified-type-def type-id='86e6f8cc' const='yes' id='4f5310f7'/>
    <pointer-type-def type-id='4f5310f7' size-in-bits='64' id='bcc38be7'/>
    <pointer-type-def type-id='86e6f8cc' size-in-bits='64' id='4399d212'/>
    <pointer-type-def type-id='728d0a30' size-in-bits='64' id='2f6353c6'/>
    <pointer-type-def type-id='6f68bcad' size-in-bits='64' id='4dad794d'/>
    <pointer-type-def type-id='a92616d8' size-in-bits='64' id='495a2e7e'/>
    <pointer-type-def type-id='c0cb6d7a' size-in-bits='64' id='5e703c98'/>
    <pointer-type-def type-id='5e703c98' size-in-bits='64' id='5caf8c36'/>
    <pointer-type-def type-id='6f4ab5e8' size-in-bits='64' id='b67d6f0e'/>
    <pointer-type-def type-id='d27eb6c0' size-in-bits='64' id='ce52b42a'/>
    <pointer-type-def type-id='b67d6f0e' size-in-bits='64' id='6b75f5ac'/>
    <pointer-type-def type-id='47996ae1' size-in-bits='64' id='745803d9'/>
    <pointer-type-def type-id='745803d9' size-in-bits='64' id='198e3789'/>
    <pointer-type-def type-id='658ca5d8' size-in-bits='64' id='ca8c9de5'/>
    <pointer-type-def type-id='d22133a6' size-in-bits='64' id='f6425b5c'/>
    <pointer-type-def type-id='1c76cf2e' size-in-bits='64' id='09704d74'/>
    <pointer-type-def type-id='09704d74' size-in-bits='64' id='39c9cafa'/>
    <pointer-type-def type-id='5e1b44d9' size-in-bits='64' id='918bf1d1'/>
    <pointer-type-def type-id='918bf1d1' size-in-bits='64' id='1a4dee21'/>
    <pointer-type-def type-id='1fc11f3c' size-in-bits='64' id='b0a266ea'/>
    <pointer-type-def type-id='8eea0c40' size-in-bits='64' id='e2424f46'/>
    <pointer-type-def type-id='20da2a86' size-in-bits='64' id='69b33848'/>
    <pointer-type-def type-id='631f408e' size-in-bits='64' id='00a0f258'/>
    <pointer-type-def type-id='e2424f46' size-in-bits='64' id='9a630704'/>
    <pointer-type-def type-id='a011d113' size-in-bits='64' id='61da94b3'/>
    <pointer-type-def type-id='60843641' size-in-bits='64' id='ef65d409'/>
    <pointer-type-def type-id='ef65d409' size-in-bits='64' id='004cf319'/>
    <pointer-type-def type-id='d2d888f7' size-in-bits='64' id='cc965468'/>
    <pointer-type-def type-id='f04f1c61' size-in-bits='64' id='4b459129'/>
    <pointer-type-def type-id='4b459129' size-in-bits='64' id='818347b9'/>
    <pointer-type-def type-id='a3341e81' size-in-bits='64' id='c69a8ba9'/>
    <pointer-type-def type-id='0970a297' size-in-bits='64' id='d98bbe94'/>
    <pointer-type-def type-id='4d7cc48f' size-in-bits='64' id='4157e7da'/>
    <pointer-type-def type-id='6ee5221c' size-in-bits='64' id='70346d91'/>
    <pointer-type-def type-id='7e50c4fd' size-in-bits='64' id='6690457d'/>
    <pointer-type-def type-id='3b4e01d3' size-in-bits='64' id='95b189f8'/>
    <pointer-type-def type-id='e9a40c4b' size-in-bits='64' id='3e86841b'/>
    <pointer-type-def type-id='3e86841b' size-in-bits='64' id='9ec21923'/>
    <pointer-type-def type-id='91c6c560' size-in-bits='64' id='bf1c3c36'/>
    <pointer-type-def type-id='4f04a3ff' size-in-bits='64' id='6449a897'/>
    <pointer-type-def type-id='2b9a73fb' size-in-bits='64' id='6544179b'/>
    <pointer-type-def type-id='6544179b' size-in-bits='64' id='1b314ba3'/>
    <pointer-type-def type-id='3cd7bdd6' size-in-bits='64' id='fd6958ec'/>
    <pointer-type-def type-id='27188cba' size-in-bits='64' id='4016a898'/>
    <pointer-type-def type-id='4016a898' size-in-bits='64' id='95ab9036'/>
    <pointer-type-def type-id='f7e21215' size-in-bits='64' id='9e74c7c5'/>
    <pointer-type-def type-id='479eb7f5' size-in-bits='64' id='bde4d730'/>
    <pointer-type-def type-id='1c6bc6c1' size-in-bits='64' id='7f3f3ae9'/>
    <pointer-type-def type-id='86b2ce59' size-in-bits='64' id='d2fca221'/>
    <pointer-type-def type-id='d2fca221' size-in-bits='64' id='2eb31751'/>
    <pointer-type-def type-id='51591381' size-in-bits='64' id='7a93f159'/>
    <pointer-type-def type-id='bfed2247' size-in-bits='64' id='8bfe6f7f'/>
    <pointer-type-def type-id='4b0ce1d8' size-in-bits='64' id='a991363a'/>
    <pointer-type-def type-id='e5aa5abd' size-in-bits='64' id='ca550f11'/>
    <pointer-type-def type-id='d0defc8b' size-in-bits='64' id='cacf2327'/>
    <pointer-type-def type-id='41015866' size-in-bits='64' id='812ada30'/>
    <pointer-type-def type-id='d72fc3b7' size-in-bits='64' id='8395bb8b'/>
    <pointer-type-def type-id='c42dd674' size-in-bits='64' id='d0a07596'/>
    <qualified-type-def type-id='8bfe6f7f' const='yes' id='479eb18c'/>
    <pointer-type-def type-id='479eb18c' size-in-bits='64' id='64d1a852'/>
    <pointer-type-def type-id='8bfe6f7f' size-in-bits='64' id='b68942cf'/>
    <pointer-type-def type-id='b68942cf' size-in-bits='64' id='3f144e7f'/>
    <pointer-type-def type-id='145bae5f' size-in-bits='64' id='066b13c7'/>
    <pointer-type-def type-id='066b13c7' size-in-bits='64' id='07905e17'/>
    <pointer-type-def type-id='48d53c41' size-in-bits='64' id='2b840ec9'/>
    <pointer-type-def type-id='2b840ec9' size-in-bits='64' id='63e36f59'/>
    <pointer-type-def type-id='b59d7dce' size-in-bits='64' id='78c01427'/>
    <pointer-type-def type-id='9fdb90f4' size-in-bits='64' id='8c55d9be'/>
    <pointer-type-def type-id='85b34482' size-in-bits='64' id='a89ee504'/>
    <pointer-type-def type-id='6029eba6' size-in-bits='64' id='5dfdba20'/>
    <pointer-type-def type-id='4046099f' size-in-bits='64' id='32511a2b'/>
    <pointer-type-def type-id='449c00c2' size-in-bits='64' id='6f59005c'/>
    <pointer-type-def type-id='5057b81c' size-in-bits='64' id='409e4826'/>
    <pointer-type-def type-id='84e6e2f5' size-in-bits='64' id='d6e7a371'/>
    <pointer-type-def type-id='2ed2698c' size-in-bits='64' id='b5fcd1d6'/>
    <pointer-type-def type-id='0aad5b99' size-in-bits='64' id='f1c2b88d'/>
    <pointer-type-def type-id='866438ed' size-in-bits='64' id='71cf5d01'/>
    <pointer-type-def type-id='4c35f87c' size-in-bits='64' id='a5c4d45e'/>
    <pointer-type-def type-id='82c6a494' size-in-bits='64' id='f966c976'/>
    <pointer-type-def type-id='bb91575c' size-in-bits='64' id='c6592e96'/>
    <pointer-type-def type-id='fd4ae132' size-in-bits='64' id='38366714'/>
    <pointer-type-def type-id='18f295f8' size-in-bits='64' id='3629c312'/>
    <pointer-type-def type-id='1caa059b' size-in-bits='64' id='e0a9bcaf'/>
    <pointer-type-def type-id='870ed4d5' size-in-bits='64' id='00200849'/>
    <pointer-type-def type-id='ae2eaa42' size-in-bits='64' id='0838a534'/>
    <pointer-type-def type-id='b23c75d2' size-in-bits='64' id='0eb1e0cc'/>
    <pointer-type-def type-id='924e4463' size-in-bits='64' id='d42614a7'/>
    <pointer-type-def type-id='e105b530' size-in-bits='64' id='4bcfaa52'/>
    <pointer-type-def type-id='db9ad37e' size-in-bits='64' id='ce697170'/>
    <pointer-type-def type-id='ae2eaa43' size-in-bits='64' id='0838a535'/>
    <pointer-type-def type-id='e054805d' size-in-bits='64' id='71a88d51'/>
    <pointer-type-def type-id='170d1641' size-in-bits='64' id='9d109835'/>
    <pointer-type-def type-id='24bc2838' size-in-bits='64' id='e0956dfa'/>
    <pointer-type-def type-id='9edf8362' size-in-bits='64' id='93269b24'/>
    <pointer-type-def type-id='3eabb13d' size-in-bits='64' id='3128ab41'/>
    <pointer-type-def type-id='924e4464' size-in-bits='64' id='d42614a8'/>
    <pointer-type-def type-id='b7599cee' size-in-bits='64' id='ecbd14f8'/>
    <pointer-type-def type-id='8f92235e' size-in-bits='64' id='90421557'/>
    <pointer-type-def type-id='9c313c2d' size-in-bits='64' id='5d6479ae'/>
    <pointer-type-def type-id='b96825af' size-in-bits='64' id='ae3e8ca6'/>
    <pointer-type-def type-id='243ab8c6' size-in-bits='64' id='ac658090'/>
    <pointer-type-def type-id='6f21e971' size-in-bits='64' id='3c4faa6d'/>
    <pointer-type-def type-id='cc7b79f1' size-in-bits='64' id='ece2b575'/>
    <pointer-type-def type-id='cce26daa' size-in-bits='64' id='eed851fc'/>
    <pointer-type-def type-id='a9d05809' size-in-bits='64' id='615ce6ed'/>
    <pointer-type-def type-id='ec408ec1' size-in-bits='64' id='e08e4dfd'/>
    <pointer-type-def type-id='e7ce07e3' size-in-bits='64' id='c8f7d35f'/>
    <pointer-type-def type-id='3b41e20d' size-in-bits='64' id='af39d969'/>
    <pointer-type-def type-id='55240fc2' size-in-bits='64' id='b7f901b4'/>
    <pointer-type-def type-id='6878c293' size-in-bits='64' id='1b437bd7'/>
    <pointer-type-def type-id='9e9f575a' size-in-bits='64' id='7d31e07c'/>
    <pointer-type-def type-id='87787bce' size-in-bits='64' id='ed650e38'/>
    <pointer-type-def type-id='7b438978' size-in-bits='64' id='7c2fb282'/>
    <pointer-type-def type-id='a11b1dbc' size-in-bits='64' id='6fa44f96'/>
    <pointer-type-def type-id='c9058aa1' size-in-bits='64' id='e67822f5'/>
    <pointer-type-def type-id='740d415e' size-in-bits='64' id='15f6a238'/>
    <pointer-type-def type-id='cb08de44' size-in-bits='64' id='92065836'/>
    <pointer-type-def type-id='bded3792' size-in-bits='64' id='0d57c684'/>
    <pointer-type-def type-id='5faf31a8' size-in-bits='64' id='ef7a54d2'/>
    <pointer-type-def type-id='ddf6a706' size-in-bits='64' id='2a82bb78'/>
    <pointer-type-def type-id='fc9332a6' size-in-bits='64' id='97478ee8'/>
    <pointer-type-def type-id='a6711f5d' size-in-bits='64' id='7bcba109'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <pointer-type-def type-id='3f4e2bec' size-in-bits='64' id='af2695ce'/>
    <pointer-type-def type-id='6e1640be' size-in-bits='64' id='5f859748'/>
    <qualified-type-def type-id='eaa32e2f' const='yes' id='83be723c'/>
    <pointer-type-def type-id='83be723c' size-in-bits='64' id='7acd98a2'/>
    <pointer-type-def type-id='eaa32e2f' size-in-bits='64' id='63e171df'/>
    <class-decl name='DLManagedTensor' is-struct='yes' visibility='default' is-declaration-only='yes' id='4572a18f'/>
    <class-decl name='DLManagedTensorVersioned' is-struct='yes' visibility='default' is-declaration-only='yes' id='9089c088'/>
    <class-decl name='lt_appender' is-struct='yes' visibility='default' is-declaration-only='yes' id='1179f5dd'/>
    <class-decl name='lt_batch' is-struct='yes' visibility='default' is-declaration-only='yes' id='3db3785a'/>
    <class-decl name='lt_comm' is-struct='yes' visibility='default' is-declaration-only='yes' id='c8d01016'/>
    <class-decl name='lt_context' is-struct='yes' visibility='default' is-declaration-only='yes' id='5e417dd9'/>
    <class-decl name='lt_dataset' is-struct='yes' visibility='default' is-declaration-only='yes' id='909c2a56'/>
    <class-decl name='lt_event' is-struct='yes' visibility='default' is-declaration-only='yes' id='c0cb6d7a'/>
    <class-decl name='lt_file' is-struct='yes' visibility='default' is-declaration-only='yes' id='6f4ab5e8'/>
    <class-decl name='lt_load' is-struct='yes' visibility='default' is-declaration-only='yes' id='1c76cf2e'/>
    <class-decl name='lt_loader' is-struct='yes' visibility='default' is-declaration-only='yes' id='5e1b44d9'/>
    <class-decl name='lt_mapping' is-struct='yes' visibility='default' is-declaration-only='yes' id='8eea0c40'/>
    <class-decl name='lt_mirror' is-struct='yes' visibility='default' is-declaration-only='yes' id='60843641'/>
    <class-decl name='lt_prefetch' is-struct='yes' visibility='default' is-declaration-only='yes' id='f04f1c61'/>
    <class-decl name='lt_save' is-struct='yes' visibility='default' is-declaration-only='yes' id='e9a40c4b'/>
    <class-decl name='lt_scan' is-struct='yes' visibility='default' is-declaration-only='yes' id='2b9a73fb'/>
    <class-decl name='lt_sparse' is-struct='yes' visibility='default' is-declaration-only='yes' id='27188cba'/>
    <class-decl name='lt_streamer' is-struct='yes' visibility='default' is-declaration-only='yes' id='86b2ce59'/>
    <class-decl name='lt_tensor' is-struct='yes' visibility='default' is-declaration-only='yes' id='bfed2247'/>
    <class-decl name='lt_workspace' is-struct='yes' visibility='default' is-declaration-only='yes' id='145bae5f'/>
    <class-decl name='lt_writer' is-struct='yes' visibility='default' is-declaration-only='yes' id='48d53c41'/>
    <type-decl name='void' id='48b5725f'/>
    <var-decl name='to_lt_allclose' type-id='50a95d84' mangled-name='to_lt_allclose' visibility='default' elf-symbol-id='to_lt_allclose'/>
    <var-decl name='to_lt_allocator_configure' type-id='2bfbe63f' mangled-name='to_lt_allocator_configure' visibility='default' elf-symbol-id='to_lt_allocator_configure'/>
    <var-decl name='to_lt_allocator_query' type-id='8e940b57' mangled-name='to_lt_allocator_query' visibility='default' elf-symbol-id='to_lt_allocator_query'/>
    <var-decl name='to_lt_allocator_trim' type-id='44cfc413' mangled-name='to_lt_allocator_trim' visibility='default' elf-symbol-id='to_lt_allocator_trim'/>
    <var-decl name='to_lt_appender_commit' type-id='d6af1fc8' mangled-name='to_lt_appender_commit' visibility='default' elf-symbol-id='to_lt_appender_commit'/>
    <var-decl name='to_lt_appender_free' type-id='ac658090' mangled-name='to_lt_appender_free' visibility='default' elf-symbol-id='to_lt_appender_free'/>
    <var-decl name='to_lt_appender_open' type-id='55ad31e7' mangled-name='to_lt_appender_open' visibility='default' elf-symbol-id='to_lt_appender_open'/>
    <var-decl name='to_lt_appender_rows' type-id='71a88d51' mangled-name='to_lt_appender_rows' visibility='default' elf-symbol-id='to_lt_appender_rows'/>
    <var-decl name='to_lt_appender_write' type-id='795b38b6' mangled-name='to_lt_appender_write' visibility='default' elf-symbol-id='to_lt_appender_write'/>
    <var-decl name='to_lt_arg_integer' type-id='5dfdba20' mangled-name='to_lt_arg_integer' visibility='default' elf-symbol-id='to_lt_arg_integer'/>
    <var-decl name='to_lt_arg_real' type-id='a89ee504' mangled-name='to_lt_arg_real' visibility='default' elf-symbol-id='to_lt_arg_real'/>
    <var-decl name='to_lt_arg_tensor' type-id='8c55d9be' mangled-name='to_lt_arg_tensor' visibility='default' elf-symbol-id='to_lt_arg_tensor'/>
    <var-decl name='to_lt_argsort' type-id='4bd79ee0' mangled-name='to_lt_argsort' visibility='default' elf-symbol-id='to_lt_argsort'/>
    <var-decl name='to_lt_batch_extra' type-id='cacf2327' mangled-name='to_lt_batch_extra' visibility='default' elf-symbol-id='to_lt_batch_extra'/>
    <var-decl name='to_lt_batch_free' type-id='3c4faa6d' mangled-name='to_lt_batch_free' visibility='default' elf-symbol-id='to_lt_batch_free'/>
    <var-decl name='to_lt_batch_indices' type-id='474e5411' mangled-name='to_lt_batch_indices' visibility='default' elf-symbol-id='to_lt_batch_indices'/>
    <var-decl name='to_lt_batch_lengths' type-id='ca550f11' mangled-name='to_lt_batch_lengths' visibility='default' elf-symbol-id='to_lt_batch_lengths'/>
    <var-decl name='to_lt_batch_max_seqlen' type-id='9d109835' mangled-name='to_lt_batch_max_seqlen' visibility='default' elf-symbol-id='to_lt_batch_max_seqlen'/>
    <var-decl name='to_lt_batch_origins' type-id='a991363a' mangled-name='to_lt_batch_origins' visibility='default' elf-symbol-id='to_lt_batch_origins'/>
    <var-decl name='to_lt_batch_padding' type-id='f966c976' mangled-name='to_lt_batch_padding' visibility='default' elf-symbol-id='to_lt_batch_padding'/>
    <var-decl name='to_lt_batch_size' type-id='f966c976' mangled-name='to_lt_batch_size' visibility='default' elf-symbol-id='to_lt_batch_size'/>
    <var-decl name='to_lt_batch_sources' type-id='474e5411' mangled-name='to_lt_batch_sources' visibility='default' elf-symbol-id='to_lt_batch_sources'/>
    <var-decl name='to_lt_batch_tensor' type-id='ca550f11' mangled-name='to_lt_batch_tensor' visibility='default' elf-symbol-id='to_lt_batch_tensor'/>
    <var-decl name='to_lt_binary' type-id='8c58e649' mangled-name='to_lt_binary' visibility='default' elf-symbol-id='to_lt_binary'/>
    <var-decl name='to_lt_comm_agree' type-id='a4fea57e' mangled-name='to_lt_comm_agree' visibility='default' elf-symbol-id='to_lt_comm_agree'/>
    <var-decl name='to_lt_comm_all_gather' type-id='948abe12' mangled-name='to_lt_comm_all_gather' visibility='default' elf-symbol-id='to_lt_comm_all_gather'/>
    <var-decl name='to_lt_comm_all_reduce' type-id='439bae37' mangled-name='to_lt_comm_all_reduce' visibility='default' elf-symbol-id='to_lt_comm_all_reduce'/>
    <var-decl name='to_lt_comm_broadcast' type-id='a470e597' mangled-name='to_lt_comm_broadcast' visibility='default' elf-symbol-id='to_lt_comm_broadcast'/>
    <var-decl name='to_lt_comm_device' type-id='32511a2b' mangled-name='to_lt_comm_device' visibility='default' elf-symbol-id='to_lt_comm_device'/>
    <var-decl name='to_lt_comm_free' type-id='ece2b575' mangled-name='to_lt_comm_free' visibility='default' elf-symbol-id='to_lt_comm_free'/>
    <var-decl name='to_lt_comm_load' type-id='1c564534' mangled-name='to_lt_comm_load' visibility='default' elf-symbol-id='to_lt_comm_load'/>
    <var-decl name='to_lt_comm_new' type-id='60497e95' mangled-name='to_lt_comm_new' visibility='default' elf-symbol-id='to_lt_comm_new'/>
    <var-decl name='to_lt_comm_new_id' type-id='99fc5631' mangled-name='to_lt_comm_new_id' visibility='default' elf-symbol-id='to_lt_comm_new_id'/>
    <var-decl name='to_lt_comm_rank' type-id='0eb1e0cc' mangled-name='to_lt_comm_rank' visibility='default' elf-symbol-id='to_lt_comm_rank'/>
    <var-decl name='to_lt_comm_reduce' type-id='4f4bc471' mangled-name='to_lt_comm_reduce' visibility='default' elf-symbol-id='to_lt_comm_reduce'/>
    <var-decl name='to_lt_comm_wait' type-id='c135d9c9' mangled-name='to_lt_comm_wait' visibility='default' elf-symbol-id='to_lt_comm_wait'/>
    <var-decl name='to_lt_comm_world' type-id='0eb1e0cc' mangled-name='to_lt_comm_world' visibility='default' elf-symbol-id='to_lt_comm_world'/>
    <var-decl name='to_lt_comm_wrap' type-id='51d50e50' mangled-name='to_lt_comm_wrap' visibility='default' elf-symbol-id='to_lt_comm_wrap'/>
    <var-decl name='to_lt_concat' type-id='a811c5d0' mangled-name='to_lt_concat' visibility='default' elf-symbol-id='to_lt_concat'/>
    <var-decl name='to_lt_context_engine' type-id='ff3e2919' mangled-name='to_lt_context_engine' visibility='default' elf-symbol-id='to_lt_context_engine'/>
    <var-decl name='to_lt_context_isa' type-id='c7cad7fd' mangled-name='to_lt_context_isa' visibility='default' elf-symbol-id='to_lt_context_isa'/>
    <var-decl name='to_lt_context_new' type-id='fa08f1c6' mangled-name='to_lt_context_new' visibility='default' elf-symbol-id='to_lt_context_new'/>
    <var-decl name='to_lt_context_prepare' type-id='44cfc413' mangled-name='to_lt_context_prepare' visibility='default' elf-symbol-id='to_lt_context_prepare'/>
    <var-decl name='to_lt_context_ref' type-id='60417e2a' mangled-name='to_lt_context_ref' visibility='default' elf-symbol-id='to_lt_context_ref'/>
    <var-decl name='to_lt_context_threads' type-id='ce697170' mangled-name='to_lt_context_threads' visibility='default' elf-symbol-id='to_lt_context_threads'/>
    <var-decl name='to_lt_context_unref' type-id='eed851fc' mangled-name='to_lt_context_unref' visibility='default' elf-symbol-id='to_lt_context_unref'/>
    <var-decl name='to_lt_contiguous' type-id='3b3779d6' mangled-name='to_lt_contiguous' visibility='default' elf-symbol-id='to_lt_contiguous'/>
    <var-decl name='to_lt_copy' type-id='ad735b81' mangled-name='to_lt_copy' visibility='default' elf-symbol-id='to_lt_copy'/>
    <var-decl name='to_lt_cpu_count' type-id='0838a534' mangled-name='to_lt_cpu_count' visibility='default' elf-symbol-id='to_lt_cpu_count'/>
    <var-decl name='to_lt_cpu_quota' type-id='7af1f923' mangled-name='to_lt_cpu_quota' visibility='default' elf-symbol-id='to_lt_cpu_quota'/>
    <var-decl name='to_lt_dataset_mix' type-id='3e9bff48' mangled-name='to_lt_dataset_mix' visibility='default' elf-symbol-id='to_lt_dataset_mix'/>
    <var-decl name='to_lt_dataset_new' type-id='a2173ffe' mangled-name='to_lt_dataset_new' visibility='default' elf-symbol-id='to_lt_dataset_new'/>
    <var-decl name='to_lt_dataset_path' type-id='803c4f0e' mangled-name='to_lt_dataset_path' visibility='default' elf-symbol-id='to_lt_dataset_path'/>
    <var-decl name='to_lt_dataset_read' type-id='e59b9b8e' mangled-name='to_lt_dataset_read' visibility='default' elf-symbol-id='to_lt_dataset_read'/>
    <var-decl name='to_lt_dataset_ref' type-id='005f9640' mangled-name='to_lt_dataset_ref' visibility='default' elf-symbol-id='to_lt_dataset_ref'/>
    <var-decl name='to_lt_dataset_resolve' type-id='510ec1a4' mangled-name='to_lt_dataset_resolve' visibility='default' elf-symbol-id='to_lt_dataset_resolve'/>
    <var-decl name='to_lt_dataset_samples' type-id='e0956dfa' mangled-name='to_lt_dataset_samples' visibility='default' elf-symbol-id='to_lt_dataset_samples'/>
    <var-decl name='to_lt_dataset_split' type-id='b07c688d' mangled-name='to_lt_dataset_split' visibility='default' elf-symbol-id='to_lt_dataset_split'/>
    <var-decl name='to_lt_dataset_subset' type-id='5392711c' mangled-name='to_lt_dataset_subset' visibility='default' elf-symbol-id='to_lt_dataset_subset'/>
    <var-decl name='to_lt_dataset_unref' type-id='615ce6ed' mangled-name='to_lt_dataset_unref' visibility='default' elf-symbol-id='to_lt_dataset_unref'/>
    <var-decl name='to_lt_device_count' type-id='0a417e0c' mangled-name='to_lt_device_count' visibility='default' elf-symbol-id='to_lt_device_count'/>
    <var-decl name='to_lt_device_init' type-id='66e45199' mangled-name='to_lt_device_init' visibility='default' elf-symbol-id='to_lt_device_init'/>
    <var-decl name='to_lt_device_parse' type-id='754b2bd8' mangled-name='to_lt_device_parse' visibility='default' elf-symbol-id='to_lt_device_parse'/>
    <var-decl name='to_lt_device_query' type-id='00891e63' mangled-name='to_lt_device_query' visibility='default' elf-symbol-id='to_lt_device_query'/>
    <var-decl name='to_lt_dlpack_export' type-id='077abfff' mangled-name='to_lt_dlpack_export' visibility='default' elf-symbol-id='to_lt_dlpack_export'/>
    <var-decl name='to_lt_dlpack_export_legacy' type-id='fa3acf0a' mangled-name='to_lt_dlpack_export_legacy' visibility='default' elf-symbol-id='to_lt_dlpack_export_legacy'/>
    <var-decl name='to_lt_dlpack_import' type-id='d6473d6f' mangled-name='to_lt_dlpack_import' visibility='default' elf-symbol-id='to_lt_dlpack_import'/>
    <var-decl name='to_lt_dlpack_import_legacy' type-id='acb39d6e' mangled-name='to_lt_dlpack_import_legacy' visibility='default' elf-symbol-id='to_lt_dlpack_import_legacy'/>
    <var-decl name='to_lt_dtype_block' type-id='4bcfaa52' mangled-name='to_lt_dtype_block' visibility='default' elf-symbol-id='to_lt_dtype_block'/>
    <var-decl name='to_lt_dtype_casts' type-id='8347ebfe' mangled-name='to_lt_dtype_casts' visibility='default' elf-symbol-id='to_lt_dtype_casts'/>
    <var-decl name='to_lt_dtype_kind' type-id='bd84cb6d' mangled-name='to_lt_dtype_kind' visibility='default' elf-symbol-id='to_lt_dtype_kind'/>
    <var-decl name='to_lt_dtype_name' type-id='02cfa91d' mangled-name='to_lt_dtype_name' visibility='default' elf-symbol-id='to_lt_dtype_name'/>
    <var-decl name='to_lt_dtype_nbytes' type-id='ecbd14f8' mangled-name='to_lt_dtype_nbytes' visibility='default' elf-symbol-id='to_lt_dtype_nbytes'/>
    <var-decl name='to_lt_dtype_parse' type-id='a09357cf' mangled-name='to_lt_dtype_parse' visibility='default' elf-symbol-id='to_lt_dtype_parse'/>
    <var-decl name='to_lt_event_elapsed' type-id='9a372abf' mangled-name='to_lt_event_elapsed' visibility='default' elf-symbol-id='to_lt_event_elapsed'/>
    <var-decl name='to_lt_event_free' type-id='e08e4dfd' mangled-name='to_lt_event_free' visibility='default' elf-symbol-id='to_lt_event_free'/>
    <var-decl name='to_lt_event_handle' type-id='af2695ce' mangled-name='to_lt_event_handle' visibility='default' elf-symbol-id='to_lt_event_handle'/>
    <var-decl name='to_lt_event_new' type-id='f7325794' mangled-name='to_lt_event_new' visibility='default' elf-symbol-id='to_lt_event_new'/>
    <var-decl name='to_lt_event_record' type-id='fe09e3ab' mangled-name='to_lt_event_record' visibility='default' elf-symbol-id='to_lt_event_record'/>
    <var-decl name='to_lt_event_wait' type-id='abb3f827' mangled-name='to_lt_event_wait' visibility='default' elf-symbol-id='to_lt_event_wait'/>
    <var-decl name='to_lt_file_count' type-id='c6592e96' mangled-name='to_lt_file_count' visibility='default' elf-symbol-id='to_lt_file_count'/>
    <var-decl name='to_lt_file_find' type-id='a5d970e2' mangled-name='to_lt_file_find' visibility='default' elf-symbol-id='to_lt_file_find'/>
    <var-decl name='to_lt_file_fingerprint' type-id='c6592e96' mangled-name='to_lt_file_fingerprint' visibility='default' elf-symbol-id='to_lt_file_fingerprint'/>
    <var-decl name='to_lt_file_format' type-id='4454d6ef' mangled-name='to_lt_file_format' visibility='default' elf-symbol-id='to_lt_file_format'/>
    <var-decl name='to_lt_file_glob' type-id='6224fd17' mangled-name='to_lt_file_glob' visibility='default' elf-symbol-id='to_lt_file_glob'/>
    <var-decl name='to_lt_file_has_metadata' type-id='a344c280' mangled-name='to_lt_file_has_metadata' visibility='default' elf-symbol-id='to_lt_file_has_metadata'/>
    <var-decl name='to_lt_file_has_nested_state' type-id='a344c280' mangled-name='to_lt_file_has_nested_state' visibility='default' elf-symbol-id='to_lt_file_has_nested_state'/>
    <var-decl name='to_lt_file_has_scales' type-id='a344c280' mangled-name='to_lt_file_has_scales' visibility='default' elf-symbol-id='to_lt_file_has_scales'/>
    <var-decl name='to_lt_file_load_into' type-id='f6fa506c' mangled-name='to_lt_file_load_into' visibility='default' elf-symbol-id='to_lt_file_load_into'/>
    <var-decl name='to_lt_file_matches' type-id='5234ee6f' mangled-name='to_lt_file_matches' visibility='default' elf-symbol-id='to_lt_file_matches'/>
    <var-decl name='to_lt_file_measure' type-id='338446e9' mangled-name='to_lt_file_measure' visibility='default' elf-symbol-id='to_lt_file_measure'/>
    <var-decl name='to_lt_file_metadata' type-id='faf907f8' mangled-name='to_lt_file_metadata' visibility='default' elf-symbol-id='to_lt_file_metadata'/>
    <var-decl name='to_lt_file_metadata_find' type-id='57832873' mangled-name='to_lt_file_metadata_find' visibility='default' elf-symbol-id='to_lt_file_metadata_find'/>
    <var-decl name='to_lt_file_name' type-id='409e4826' mangled-name='to_lt_file_name' visibility='default' elf-symbol-id='to_lt_file_name'/>
    <var-decl name='to_lt_file_nesting' type-id='6d3b4022' mangled-name='to_lt_file_nesting' visibility='default' elf-symbol-id='to_lt_file_nesting'/>
    <var-decl name='to_lt_file_omits_arrays' type-id='a344c280' mangled-name='to_lt_file_omits_arrays' visibility='default' elf-symbol-id='to_lt_file_omits_arrays'/>
    <var-decl name='to_lt_file_open' type-id='bf614875' mangled-name='to_lt_file_open' visibility='default' elf-symbol-id='to_lt_file_open'/>
    <var-decl name='to_lt_file_open_fd' type-id='a8846825' mangled-name='to_lt_file_open_fd' visibility='default' elf-symbol-id='to_lt_file_open_fd'/>
    <var-decl name='to_lt_file_open_memory' type-id='563acebe' mangled-name='to_lt_file_open_memory' visibility='default' elf-symbol-id='to_lt_file_open_memory'/>
    <var-decl name='to_lt_file_pack' type-id='81a249b2' mangled-name='to_lt_file_pack' visibility='default' elf-symbol-id='to_lt_file_pack'/>
    <var-decl name='to_lt_file_part' type-id='ac8839a5' mangled-name='to_lt_file_part' visibility='default' elf-symbol-id='to_lt_file_part'/>
    <var-decl name='to_lt_file_ref' type-id='ce52b42a' mangled-name='to_lt_file_ref' visibility='default' elf-symbol-id='to_lt_file_ref'/>
    <var-decl name='to_lt_file_remove' type-id='4f5c0ed7' mangled-name='to_lt_file_remove' visibility='default' elf-symbol-id='to_lt_file_remove'/>
    <var-decl name='to_lt_file_save' type-id='522f4c7e' mangled-name='to_lt_file_save' visibility='default' elf-symbol-id='to_lt_file_save'/>
    <var-decl name='to_lt_file_sum' type-id='4f5c0ed7' mangled-name='to_lt_file_sum' visibility='default' elf-symbol-id='to_lt_file_sum'/>
    <var-decl name='to_lt_file_tensor' type-id='f4dde129' mangled-name='to_lt_file_tensor' visibility='default' elf-symbol-id='to_lt_file_tensor'/>
    <var-decl name='to_lt_file_tensor_at' type-id='e75cc38c' mangled-name='to_lt_file_tensor_at' visibility='default' elf-symbol-id='to_lt_file_tensor_at'/>
    <var-decl name='to_lt_file_tied_to' type-id='38366714' mangled-name='to_lt_file_tied_to' visibility='default' elf-symbol-id='to_lt_file_tied_to'/>
    <var-decl name='to_lt_file_torch_state' type-id='6d3b4022' mangled-name='to_lt_file_torch_state' visibility='default' elf-symbol-id='to_lt_file_torch_state'/>
    <var-decl name='to_lt_file_unpack' type-id='81a249b2' mangled-name='to_lt_file_unpack' visibility='default' elf-symbol-id='to_lt_file_unpack'/>
    <var-decl name='to_lt_file_unref' type-id='c8f7d35f' mangled-name='to_lt_file_unref' visibility='default' elf-symbol-id='to_lt_file_unref'/>
    <var-decl name='to_lt_file_verify' type-id='4f5c0ed7' mangled-name='to_lt_file_verify' visibility='default' elf-symbol-id='to_lt_file_verify'/>
    <var-decl name='to_lt_fill' type-id='0998e5e3' mangled-name='to_lt_fill' visibility='default' elf-symbol-id='to_lt_fill'/>
    <var-decl name='to_lt_fill_normal' type-id='81a33cd2' mangled-name='to_lt_fill_normal' visibility='default' elf-symbol-id='to_lt_fill_normal'/>
    <var-decl name='to_lt_fill_range' type-id='57fa638a' mangled-name='to_lt_fill_range' visibility='default' elf-symbol-id='to_lt_fill_range'/>
    <var-decl name='to_lt_fill_uniform' type-id='cdcef112' mangled-name='to_lt_fill_uniform' visibility='default' elf-symbol-id='to_lt_fill_uniform'/>
    <var-decl name='to_lt_folder_list' type-id='3764861c' mangled-name='to_lt_folder_list' visibility='default' elf-symbol-id='to_lt_folder_list'/>
    <var-decl name='to_lt_full' type-id='0b619906' mangled-name='to_lt_full' visibility='default' elf-symbol-id='to_lt_full'/>
    <var-decl name='to_lt_gather_rows' type-id='809fa8d0' mangled-name='to_lt_gather_rows' visibility='default' elf-symbol-id='to_lt_gather_rows'/>
    <var-decl name='to_lt_group_by_layer' type-id='ee487821' mangled-name='to_lt_group_by_layer' visibility='default' elf-symbol-id='to_lt_group_by_layer'/>
    <var-decl name='to_lt_item' type-id='18c20fd2' mangled-name='to_lt_item' visibility='default' elf-symbol-id='to_lt_item'/>
    <var-decl name='to_lt_launcher_rank' type-id='59c46b4c' mangled-name='to_lt_launcher_rank' visibility='default' elf-symbol-id='to_lt_launcher_rank'/>
    <var-decl name='to_lt_load_cancel' type-id='af39d969' mangled-name='to_lt_load_cancel' visibility='default' elf-symbol-id='to_lt_load_cancel'/>
    <var-decl name='to_lt_load_fd' type-id='21c1f1ef' mangled-name='to_lt_load_fd' visibility='default' elf-symbol-id='to_lt_load_fd'/>
    <var-decl name='to_lt_load_free' type-id='af39d969' mangled-name='to_lt_load_free' visibility='default' elf-symbol-id='to_lt_load_free'/>
    <var-decl name='to_lt_load_next' type-id='234a1802' mangled-name='to_lt_load_next' visibility='default' elf-symbol-id='to_lt_load_next'/>
    <var-decl name='to_lt_load_progress' type-id='f1a80587' mangled-name='to_lt_load_progress' visibility='default' elf-symbol-id='to_lt_load_progress'/>
    <var-decl name='to_lt_load_start' type-id='c58a2ee4' mangled-name='to_lt_load_start' visibility='default' elf-symbol-id='to_lt_load_start'/>
    <var-decl name='to_lt_load_wait' type-id='d3007dea' mangled-name='to_lt_load_wait' visibility='default' elf-symbol-id='to_lt_load_wait'/>
    <var-decl name='to_lt_loader_fd' type-id='e6fdabb8' mangled-name='to_lt_loader_fd' visibility='default' elf-symbol-id='to_lt_loader_fd'/>
    <var-decl name='to_lt_loader_free' type-id='b7f901b4' mangled-name='to_lt_loader_free' visibility='default' elf-symbol-id='to_lt_loader_free'/>
    <var-decl name='to_lt_loader_new' type-id='c0f9680f' mangled-name='to_lt_loader_new' visibility='default' elf-symbol-id='to_lt_loader_new'/>
    <var-decl name='to_lt_loader_next' type-id='986b918e' mangled-name='to_lt_loader_next' visibility='default' elf-symbol-id='to_lt_loader_next'/>
    <var-decl name='to_lt_loader_query' type-id='b0855353' mangled-name='to_lt_loader_query' visibility='default' elf-symbol-id='to_lt_loader_query'/>
    <var-decl name='to_lt_loader_restore' type-id='53e04412' mangled-name='to_lt_loader_restore' visibility='default' elf-symbol-id='to_lt_loader_restore'/>
    <var-decl name='to_lt_loader_save' type-id='3629c312' mangled-name='to_lt_loader_save' visibility='default' elf-symbol-id='to_lt_loader_save'/>
    <var-decl name='to_lt_loader_seek' type-id='87aa2e50' mangled-name='to_lt_loader_seek' visibility='default' elf-symbol-id='to_lt_loader_seek'/>
    <var-decl name='to_lt_loader_seek_step' type-id='17465a8e' mangled-name='to_lt_loader_seek_step' visibility='default' elf-symbol-id='to_lt_loader_seek_step'/>
    <var-decl name='to_lt_loader_state' type-id='e0a9bcaf' mangled-name='to_lt_loader_state' visibility='default' elf-symbol-id='to_lt_loader_state'/>
    <var-decl name='to_lt_mapping_data' type-id='5f859748' mangled-name='to_lt_mapping_data' visibility='default' elf-symbol-id='to_lt_mapping_data'/>
    <var-decl name='to_lt_mapping_evict' type-id='88519fcb' mangled-name='to_lt_mapping_evict' visibility='default' elf-symbol-id='to_lt_mapping_evict'/>
    <var-decl name='to_lt_mapping_open' type-id='d3450ea3' mangled-name='to_lt_mapping_open' visibility='default' elf-symbol-id='to_lt_mapping_open'/>
    <var-decl name='to_lt_mapping_open_fd' type-id='df87f563' mangled-name='to_lt_mapping_open_fd' visibility='default' elf-symbol-id='to_lt_mapping_open_fd'/>
    <var-decl name='to_lt_mapping_pin' type-id='88519fcb' mangled-name='to_lt_mapping_pin' visibility='default' elf-symbol-id='to_lt_mapping_pin'/>
    <var-decl name='to_lt_mapping_ref' type-id='00a0f258' mangled-name='to_lt_mapping_ref' visibility='default' elf-symbol-id='to_lt_mapping_ref'/>
    <var-decl name='to_lt_mapping_resident' type-id='295a2546' mangled-name='to_lt_mapping_resident' visibility='default' elf-symbol-id='to_lt_mapping_resident'/>
    <var-decl name='to_lt_mapping_size' type-id='93269b24' mangled-name='to_lt_mapping_size' visibility='default' elf-symbol-id='to_lt_mapping_size'/>
    <var-decl name='to_lt_mapping_sync' type-id='88519fcb' mangled-name='to_lt_mapping_sync' visibility='default' elf-symbol-id='to_lt_mapping_sync'/>
    <var-decl name='to_lt_mapping_tensor' type-id='4910c977' mangled-name='to_lt_mapping_tensor' visibility='default' elf-symbol-id='to_lt_mapping_tensor'/>
    <var-decl name='to_lt_mapping_unpin' type-id='88519fcb' mangled-name='to_lt_mapping_unpin' visibility='default' elf-symbol-id='to_lt_mapping_unpin'/>
    <var-decl name='to_lt_mapping_unref' type-id='1b437bd7' mangled-name='to_lt_mapping_unref' visibility='default' elf-symbol-id='to_lt_mapping_unref'/>
    <var-decl name='to_lt_matmul' type-id='e3a87888' mangled-name='to_lt_matmul' visibility='default' elf-symbol-id='to_lt_matmul'/>
    <var-decl name='to_lt_memory_available' type-id='0838a535' mangled-name='to_lt_memory_available' visibility='default' elf-symbol-id='to_lt_memory_available'/>
    <var-decl name='to_lt_memory_limit' type-id='0838a535' mangled-name='to_lt_memory_limit' visibility='default' elf-symbol-id='to_lt_memory_limit'/>
    <var-decl name='to_lt_meta_item' type-id='5c61f951' mangled-name='to_lt_meta_item' visibility='default' elf-symbol-id='to_lt_meta_item'/>
    <var-decl name='to_lt_meta_json' type-id='71cf5d01' mangled-name='to_lt_meta_json' visibility='default' elf-symbol-id='to_lt_meta_json'/>
    <var-decl name='to_lt_mirror_current' type-id='3128ab41' mangled-name='to_lt_mirror_current' visibility='default' elf-symbol-id='to_lt_mirror_current'/>
    <var-decl name='to_lt_mirror_free' type-id='7d31e07c' mangled-name='to_lt_mirror_free' visibility='default' elf-symbol-id='to_lt_mirror_free'/>
    <var-decl name='to_lt_mirror_gpu' type-id='23dad7a2' mangled-name='to_lt_mirror_gpu' visibility='default' elf-symbol-id='to_lt_mirror_gpu'/>
    <var-decl name='to_lt_mirror_host' type-id='23dad7a2' mangled-name='to_lt_mirror_host' visibility='default' elf-symbol-id='to_lt_mirror_host'/>
    <var-decl name='to_lt_mirror_new' type-id='8e5c351a' mangled-name='to_lt_mirror_new' visibility='default' elf-symbol-id='to_lt_mirror_new'/>
    <var-decl name='to_lt_norm' type-id='24a7b640' mangled-name='to_lt_norm' visibility='default' elf-symbol-id='to_lt_norm'/>
    <var-decl name='to_lt_path_redact' type-id='f1c2b88d' mangled-name='to_lt_path_redact' visibility='default' elf-symbol-id='to_lt_path_redact'/>
    <var-decl name='to_lt_paths_match' type-id='e21d4de2' mangled-name='to_lt_paths_match' visibility='default' elf-symbol-id='to_lt_paths_match'/>
    <var-decl name='to_lt_paths_pin' type-id='6ce6960b' mangled-name='to_lt_paths_pin' visibility='default' elf-symbol-id='to_lt_paths_pin'/>
    <var-decl name='to_lt_prefetch_fd' type-id='d9f64d0c' mangled-name='to_lt_prefetch_fd' visibility='default' elf-symbol-id='to_lt_prefetch_fd'/>
    <var-decl name='to_lt_prefetch_free' type-id='ed650e38' mangled-name='to_lt_prefetch_free' visibility='default' elf-symbol-id='to_lt_prefetch_free'/>
    <var-decl name='to_lt_prefetch_start' type-id='f343b2dd' mangled-name='to_lt_prefetch_start' visibility='default' elf-symbol-id='to_lt_prefetch_start'/>
    <var-decl name='to_lt_prefetch_wait' type-id='da5188c3' mangled-name='to_lt_prefetch_wait' visibility='default' elf-symbol-id='to_lt_prefetch_wait'/>
    <var-decl name='to_lt_reduce' type-id='5bae32f0' mangled-name='to_lt_reduce' visibility='default' elf-symbol-id='to_lt_reduce'/>
    <var-decl name='to_lt_reduce_pair' type-id='f5a68111' mangled-name='to_lt_reduce_pair' visibility='default' elf-symbol-id='to_lt_reduce_pair'/>
    <var-decl name='to_lt_repeat' type-id='61f8b3de' mangled-name='to_lt_repeat' visibility='default' elf-symbol-id='to_lt_repeat'/>
    <var-decl name='to_lt_save_cancel' type-id='7c2fb282' mangled-name='to_lt_save_cancel' visibility='default' elf-symbol-id='to_lt_save_cancel'/>
    <var-decl name='to_lt_save_fd' type-id='4a977fca' mangled-name='to_lt_save_fd' visibility='default' elf-symbol-id='to_lt_save_fd'/>
    <var-decl name='to_lt_save_free' type-id='7c2fb282' mangled-name='to_lt_save_free' visibility='default' elf-symbol-id='to_lt_save_free'/>
    <var-decl name='to_lt_save_progress' type-id='7d0a9ed6' mangled-name='to_lt_save_progress' visibility='default' elf-symbol-id='to_lt_save_progress'/>
    <var-decl name='to_lt_save_query' type-id='b408a0b7' mangled-name='to_lt_save_query' visibility='default' elf-symbol-id='to_lt_save_query'/>
    <var-decl name='to_lt_save_start' type-id='52831be6' mangled-name='to_lt_save_start' visibility='default' elf-symbol-id='to_lt_save_start'/>
    <var-decl name='to_lt_save_wait' type-id='aa476309' mangled-name='to_lt_save_wait' visibility='default' elf-symbol-id='to_lt_save_wait'/>
    <var-decl name='to_lt_scan_fd' type-id='e4292e32' mangled-name='to_lt_scan_fd' visibility='default' elf-symbol-id='to_lt_scan_fd'/>
    <var-decl name='to_lt_scan_free' type-id='6fa44f96' mangled-name='to_lt_scan_free' visibility='default' elf-symbol-id='to_lt_scan_free'/>
    <var-decl name='to_lt_scan_next' type-id='f10046aa' mangled-name='to_lt_scan_next' visibility='default' elf-symbol-id='to_lt_scan_next'/>
    <var-decl name='to_lt_scan_start' type-id='303f32c7' mangled-name='to_lt_scan_start' visibility='default' elf-symbol-id='to_lt_scan_start'/>
    <var-decl name='to_lt_scatter_add_rows' type-id='282d558e' mangled-name='to_lt_scatter_add_rows' visibility='default' elf-symbol-id='to_lt_scatter_add_rows'/>
    <var-decl name='to_lt_sort' type-id='4bd79ee0' mangled-name='to_lt_sort' visibility='default' elf-symbol-id='to_lt_sort'/>
    <var-decl name='to_lt_sparse_coalesce' type-id='81bf6293' mangled-name='to_lt_sparse_coalesce' visibility='default' elf-symbol-id='to_lt_sparse_coalesce'/>
    <var-decl name='to_lt_sparse_free' type-id='e67822f5' mangled-name='to_lt_sparse_free' visibility='default' elf-symbol-id='to_lt_sparse_free'/>
    <var-decl name='to_lt_sparse_indices' type-id='812ada30' mangled-name='to_lt_sparse_indices' visibility='default' elf-symbol-id='to_lt_sparse_indices'/>
    <var-decl name='to_lt_sparse_new' type-id='ad0d2664' mangled-name='to_lt_sparse_new' visibility='default' elf-symbol-id='to_lt_sparse_new'/>
    <var-decl name='to_lt_sparse_shape' type-id='bcd4307d' mangled-name='to_lt_sparse_shape' visibility='default' elf-symbol-id='to_lt_sparse_shape'/>
    <var-decl name='to_lt_sparse_to_dense' type-id='3458c380' mangled-name='to_lt_sparse_to_dense' visibility='default' elf-symbol-id='to_lt_sparse_to_dense'/>
    <var-decl name='to_lt_sparse_values' type-id='812ada30' mangled-name='to_lt_sparse_values' visibility='default' elf-symbol-id='to_lt_sparse_values'/>
    <var-decl name='to_lt_stack' type-id='a811c5d0' mangled-name='to_lt_stack' visibility='default' elf-symbol-id='to_lt_stack'/>
    <var-decl name='to_lt_str_escape' type-id='a5c4d45e' mangled-name='to_lt_str_escape' visibility='default' elf-symbol-id='to_lt_str_escape'/>
    <var-decl name='to_lt_stream_call' type-id='0ccaff31' mangled-name='to_lt_stream_call' visibility='default' elf-symbol-id='to_lt_stream_call'/>
    <var-decl name='to_lt_stream_follow' type-id='cd414db5' mangled-name='to_lt_stream_follow' visibility='default' elf-symbol-id='to_lt_stream_follow'/>
    <var-decl name='to_lt_stream_free' type-id='7bcba109' mangled-name='to_lt_stream_free' visibility='default' elf-symbol-id='to_lt_stream_free'/>
    <var-decl name='to_lt_stream_new' type-id='b9effdba' mangled-name='to_lt_stream_new' visibility='default' elf-symbol-id='to_lt_stream_new'/>
    <var-decl name='to_lt_stream_pooled' type-id='f60b540f' mangled-name='to_lt_stream_pooled' visibility='default' elf-symbol-id='to_lt_stream_pooled'/>
    <var-decl name='to_lt_stream_wait' type-id='aa3e223a' mangled-name='to_lt_stream_wait' visibility='default' elf-symbol-id='to_lt_stream_wait'/>
    <var-decl name='to_lt_streamer_acquire' type-id='f8e4f0e3' mangled-name='to_lt_streamer_acquire' visibility='default' elf-symbol-id='to_lt_streamer_acquire'/>
    <var-decl name='to_lt_streamer_fd' type-id='3beff5c0' mangled-name='to_lt_streamer_fd' visibility='default' elf-symbol-id='to_lt_streamer_fd'/>
    <var-decl name='to_lt_streamer_free' type-id='15f6a238' mangled-name='to_lt_streamer_free' visibility='default' elf-symbol-id='to_lt_streamer_free'/>
    <var-decl name='to_lt_streamer_hint' type-id='74e2e656' mangled-name='to_lt_streamer_hint' visibility='default' elf-symbol-id='to_lt_streamer_hint'/>
    <var-decl name='to_lt_streamer_new' type-id='ae7c0fa3' mangled-name='to_lt_streamer_new' visibility='default' elf-symbol-id='to_lt_streamer_new'/>
    <var-decl name='to_lt_streamer_query' type-id='9f7ecb88' mangled-name='to_lt_streamer_query' visibility='default' elf-symbol-id='to_lt_streamer_query'/>
    <var-decl name='to_lt_streamer_release' type-id='74e2e656' mangled-name='to_lt_streamer_release' visibility='default' elf-symbol-id='to_lt_streamer_release'/>
    <var-decl name='to_lt_tensor_alloc' type-id='539ab5d0' mangled-name='to_lt_tensor_alloc' visibility='default' elf-symbol-id='to_lt_tensor_alloc'/>
    <var-decl name='to_lt_tensor_broadcast' type-id='c2ec1a69' mangled-name='to_lt_tensor_broadcast' visibility='default' elf-symbol-id='to_lt_tensor_broadcast'/>
    <var-decl name='to_lt_tensor_data' type-id='aeaab5e7' mangled-name='to_lt_tensor_data' visibility='default' elf-symbol-id='to_lt_tensor_data'/>
    <var-decl name='to_lt_tensor_descr' type-id='f6ddcd66' mangled-name='to_lt_tensor_descr' visibility='default' elf-symbol-id='to_lt_tensor_descr'/>
    <var-decl name='to_lt_tensor_device' type-id='6f59005c' mangled-name='to_lt_tensor_device' visibility='default' elf-symbol-id='to_lt_tensor_device'/>
    <var-decl name='to_lt_tensor_diagonal' type-id='3b87e0b7' mangled-name='to_lt_tensor_diagonal' visibility='default' elf-symbol-id='to_lt_tensor_diagonal'/>
    <var-decl name='to_lt_tensor_dtype' type-id='496b76bf' mangled-name='to_lt_tensor_dtype' visibility='default' elf-symbol-id='to_lt_tensor_dtype'/>
    <var-decl name='to_lt_tensor_dtype_as' type-id='115f3517' mangled-name='to_lt_tensor_dtype_as' visibility='default' elf-symbol-id='to_lt_tensor_dtype_as'/>
    <var-decl name='to_lt_tensor_expand' type-id='b9885c1e' mangled-name='to_lt_tensor_expand' visibility='default' elf-symbol-id='to_lt_tensor_expand'/>
    <var-decl name='to_lt_tensor_export' type-id='dad6c1a2' mangled-name='to_lt_tensor_export' visibility='default' elf-symbol-id='to_lt_tensor_export'/>
    <var-decl name='to_lt_tensor_fence' type-id='35c09c4e' mangled-name='to_lt_tensor_fence' visibility='default' elf-symbol-id='to_lt_tensor_fence'/>
    <var-decl name='to_lt_tensor_flags' type-id='d42614a8' mangled-name='to_lt_tensor_flags' visibility='default' elf-symbol-id='to_lt_tensor_flags'/>
    <var-decl name='to_lt_tensor_import' type-id='dd268f42' mangled-name='to_lt_tensor_import' visibility='default' elf-symbol-id='to_lt_tensor_import'/>
    <var-decl name='to_lt_tensor_index' type-id='4235f354' mangled-name='to_lt_tensor_index' visibility='default' elf-symbol-id='to_lt_tensor_index'/>
    <var-decl name='to_lt_tensor_is_writable' type-id='e8e139cd' mangled-name='to_lt_tensor_is_writable' visibility='default' elf-symbol-id='to_lt_tensor_is_writable'/>
    <var-decl name='to_lt_tensor_itemsize' type-id='d42614a8' mangled-name='to_lt_tensor_itemsize' visibility='default' elf-symbol-id='to_lt_tensor_itemsize'/>
    <var-decl name='to_lt_tensor_load' type-id='371bf389' mangled-name='to_lt_tensor_load' visibility='default' elf-symbol-id='to_lt_tensor_load'/>
    <var-decl name='to_lt_tensor_map' type-id='37a61bb3' mangled-name='to_lt_tensor_map' visibility='default' elf-symbol-id='to_lt_tensor_map'/>
    <var-decl name='to_lt_tensor_mapping' type-id='69b33848' mangled-name='to_lt_tensor_mapping' visibility='default' elf-symbol-id='to_lt_tensor_mapping'/>
    <var-decl name='to_lt_tensor_name' type-id='d6e7a371' mangled-name='to_lt_tensor_name' visibility='default' elf-symbol-id='to_lt_tensor_name'/>
    <var-decl name='to_lt_tensor_narrow' type-id='3b87e0b6' mangled-name='to_lt_tensor_narrow' visibility='default' elf-symbol-id='to_lt_tensor_narrow'/>
    <var-decl name='to_lt_tensor_nbytes' type-id='d42614a8' mangled-name='to_lt_tensor_nbytes' visibility='default' elf-symbol-id='to_lt_tensor_nbytes'/>
    <var-decl name='to_lt_tensor_new' type-id='3212d533' mangled-name='to_lt_tensor_new' visibility='default' elf-symbol-id='to_lt_tensor_new'/>
    <var-decl name='to_lt_tensor_numel' type-id='d42614a8' mangled-name='to_lt_tensor_numel' visibility='default' elf-symbol-id='to_lt_tensor_numel'/>
    <var-decl name='to_lt_tensor_offsets' type-id='8395bb8b' mangled-name='to_lt_tensor_offsets' visibility='default' elf-symbol-id='to_lt_tensor_offsets'/>
    <var-decl name='to_lt_tensor_origin' type-id='8390989d' mangled-name='to_lt_tensor_origin' visibility='default' elf-symbol-id='to_lt_tensor_origin'/>
    <var-decl name='to_lt_tensor_overlaps' type-id='34879eea' mangled-name='to_lt_tensor_overlaps' visibility='default' elf-symbol-id='to_lt_tensor_overlaps'/>
    <var-decl name='to_lt_tensor_permute' type-id='705b696f' mangled-name='to_lt_tensor_permute' visibility='default' elf-symbol-id='to_lt_tensor_permute'/>
    <var-decl name='to_lt_tensor_rank' type-id='d42614a7' mangled-name='to_lt_tensor_rank' visibility='default' elf-symbol-id='to_lt_tensor_rank'/>
    <var-decl name='to_lt_tensor_ref' type-id='d0a07596' mangled-name='to_lt_tensor_ref' visibility='default' elf-symbol-id='to_lt_tensor_ref'/>
    <var-decl name='to_lt_tensor_reinterpret' type-id='d1f0fe33' mangled-name='to_lt_tensor_reinterpret' visibility='default' elf-symbol-id='to_lt_tensor_reinterpret'/>
    <var-decl name='to_lt_tensor_reshape' type-id='b9885c1e' mangled-name='to_lt_tensor_reshape' visibility='default' elf-symbol-id='to_lt_tensor_reshape'/>
    <var-decl name='to_lt_tensor_scaling' type-id='2ef77b8d' mangled-name='to_lt_tensor_scaling' visibility='default' elf-symbol-id='to_lt_tensor_scaling'/>
    <var-decl name='to_lt_tensor_select' type-id='1a530efc' mangled-name='to_lt_tensor_select' visibility='default' elf-symbol-id='to_lt_tensor_select'/>
    <var-decl name='to_lt_tensor_self_overlaps' type-id='e8e139cd' mangled-name='to_lt_tensor_self_overlaps' visibility='default' elf-symbol-id='to_lt_tensor_self_overlaps'/>
    <var-decl name='to_lt_tensor_shape' type-id='277d139a' mangled-name='to_lt_tensor_shape' visibility='default' elf-symbol-id='to_lt_tensor_shape'/>
    <var-decl name='to_lt_tensor_share' type-id='2f898acc' mangled-name='to_lt_tensor_share' visibility='default' elf-symbol-id='to_lt_tensor_share'/>
    <var-decl name='to_lt_tensor_shares_storage' type-id='34879eea' mangled-name='to_lt_tensor_shares_storage' visibility='default' elf-symbol-id='to_lt_tensor_shares_storage'/>
    <var-decl name='to_lt_tensor_slice' type-id='d9342735' mangled-name='to_lt_tensor_slice' visibility='default' elf-symbol-id='to_lt_tensor_slice'/>
    <var-decl name='to_lt_tensor_split' type-id='f18408d7' mangled-name='to_lt_tensor_split' visibility='default' elf-symbol-id='to_lt_tensor_split'/>
    <var-decl name='to_lt_tensor_squeeze' type-id='705b696f' mangled-name='to_lt_tensor_squeeze' visibility='default' elf-symbol-id='to_lt_tensor_squeeze'/>
    <var-decl name='to_lt_tensor_stats' type-id='8700415a' mangled-name='to_lt_tensor_stats' visibility='default' elf-symbol-id='to_lt_tensor_stats'/>
    <var-decl name='to_lt_tensor_strides' type-id='277d139a' mangled-name='to_lt_tensor_strides' visibility='default' elf-symbol-id='to_lt_tensor_strides'/>
    <var-decl name='to_lt_tensor_transpose' type-id='1a530efb' mangled-name='to_lt_tensor_transpose' visibility='default' elf-symbol-id='to_lt_tensor_transpose'/>
    <var-decl name='to_lt_tensor_unbind' type-id='071ed8e2' mangled-name='to_lt_tensor_unbind' visibility='default' elf-symbol-id='to_lt_tensor_unbind'/>
    <var-decl name='to_lt_tensor_unref' type-id='92065836' mangled-name='to_lt_tensor_unref' visibility='default' elf-symbol-id='to_lt_tensor_unref'/>
    <var-decl name='to_lt_tensor_unsqueeze' type-id='3bca7224' mangled-name='to_lt_tensor_unsqueeze' visibility='default' elf-symbol-id='to_lt_tensor_unsqueeze'/>
    <var-decl name='to_lt_tensor_windows' type-id='3b87e0b6' mangled-name='to_lt_tensor_windows' visibility='default' elf-symbol-id='to_lt_tensor_windows'/>
    <var-decl name='to_lt_tensor_wrap' type-id='822cf26f' mangled-name='to_lt_tensor_wrap' visibility='default' elf-symbol-id='to_lt_tensor_wrap'/>
    <var-decl name='to_lt_tensors_free' type-id='0d57c684' mangled-name='to_lt_tensors_free' visibility='default' elf-symbol-id='to_lt_tensors_free'/>
    <var-decl name='to_lt_tensors_open' type-id='d0098a10' mangled-name='to_lt_tensors_open' visibility='default' elf-symbol-id='to_lt_tensors_open'/>
    <var-decl name='to_lt_tensors_register' type-id='b5fcd1d6' mangled-name='to_lt_tensors_register' visibility='default' elf-symbol-id='to_lt_tensors_register'/>
    <var-decl name='to_lt_tensors_select' type-id='567567ae' mangled-name='to_lt_tensors_select' visibility='default' elf-symbol-id='to_lt_tensors_select'/>
    <var-decl name='to_lt_tensors_stats' type-id='c5357550' mangled-name='to_lt_tensors_stats' visibility='default' elf-symbol-id='to_lt_tensors_stats'/>
    <var-decl name='to_lt_ternary' type-id='b9c55a68' mangled-name='to_lt_ternary' visibility='default' elf-symbol-id='to_lt_ternary'/>
    <var-decl name='to_lt_unary' type-id='9f8dbb88' mangled-name='to_lt_unary' visibility='default' elf-symbol-id='to_lt_unary'/>
    <var-decl name='to_lt_version' type-id='e5f872ed' mangled-name='to_lt_version' visibility='default' elf-symbol-id='to_lt_version'/>
    <var-decl name='to_lt_workspace_free' type-id='ef7a54d2' mangled-name='to_lt_workspace_free' visibility='default' elf-symbol-id='to_lt_workspace_free'/>
    <var-decl name='to_lt_workspace_mark' type-id='00200849' mangled-name='to_lt_workspace_mark' visibility='default' elf-symbol-id='to_lt_workspace_mark'/>
    <var-decl name='to_lt_workspace_new' type-id='1682516c' mangled-name='to_lt_workspace_new' visibility='default' elf-symbol-id='to_lt_workspace_new'/>
    <var-decl name='to_lt_workspace_tensor' type-id='f1cf08b6' mangled-name='to_lt_workspace_tensor' visibility='default' elf-symbol-id='to_lt_workspace_tensor'/>
    <var-decl name='to_lt_workspace_unwind' type-id='2a82bb78' mangled-name='to_lt_workspace_unwind' visibility='default' elf-symbol-id='to_lt_workspace_unwind'/>
    <var-decl name='to_lt_writer_commit' type-id='da5cf84b' mangled-name='to_lt_writer_commit' visibility='default' elf-symbol-id='to_lt_writer_commit'/>
    <var-decl name='to_lt_writer_free' type-id='97478ee8' mangled-name='to_lt_writer_free' visibility='default' elf-symbol-id='to_lt_writer_free'/>
    <var-decl name='to_lt_writer_open' type-id='83dcde5b' mangled-name='to_lt_writer_open' visibility='default' elf-symbol-id='to_lt_writer_open'/>
    <var-decl name='to_lt_writer_write' type-id='70c28dbc' mangled-name='to_lt_writer_write' visibility='default' elf-symbol-id='to_lt_writer_write'/>
    <function-type size-in-bits='64' id='b95ce506'>
      <parameter type-id='f4bf2fbf'/>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='5b326b0e'>
      <parameter type-id='f4bf2fbf'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='7f3f3ae9'/>
      <parameter type-id='61da94b3'/>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='d192c89d'>
      <parameter type-id='451c856a'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='61da94b3'/>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='fd91c4d9'>
      <parameter type-id='b9145396'/>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='798dedd0'>
      <parameter type-id='b9145396'/>
      <parameter type-id='b9145396'/>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='a814082c'>
      <parameter type-id='cfaaa903'/>
      <parameter type-id='cfaaa903'/>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='9fdb90f4'>
      <parameter type-id='b9145396'/>
      <return type-id='3b2c032e'/>
    </function-type>
    <function-type size-in-bits='64' id='85b34482'>
      <parameter type-id='a0eb0f08'/>
      <return type-id='3b2c032e'/>
    </function-type>
    <function-type size-in-bits='64' id='6029eba6'>
      <parameter type-id='9da381c4'/>
      <return type-id='3b2c032e'/>
    </function-type>
    <function-type size-in-bits='64' id='4046099f'>
      <parameter type-id='12fea5dd'/>
      <return type-id='728d0a30'/>
    </function-type>
    <function-type size-in-bits='64' id='449c00c2'>
      <parameter type-id='b9145396'/>
      <return type-id='728d0a30'/>
    </function-type>
    <function-type size-in-bits='64' id='5057b81c'>
      <parameter type-id='f4bf2fbf'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='1c6bc6c1'/>
    </function-type>
    <function-type size-in-bits='64' id='84e6e2f5'>
      <parameter type-id='b9145396'/>
      <return type-id='1c6bc6c1'/>
    </function-type>
    <function-type size-in-bits='64' id='403dbc71'>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='48d47514'>
      <parameter type-id='ebbbc8ff'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='03795da3'>
      <parameter type-id='f4bf2fbf'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='7ac4acc9'>
      <parameter type-id='f4bf2fbf'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='2b7aac04'>
      <parameter type-id='b9145396'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='30bd2039'>
      <parameter type-id='b9145396'/>
      <parameter type-id='5d6479ae'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='69efa999'>
      <parameter type-id='cfaaa903'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='801d1525'>
      <parameter type-id='0974cf7f'/>
      <return type-id='505bed1a'/>
    </function-type>
    <function-type size-in-bits='64' id='2d5878b9'>
      <parameter type-id='d729e6a1'/>
      <parameter type-id='90421557'/>
      <return type-id='505bed1a'/>
    </function-type>
    <function-type size-in-bits='64' id='01ea4608'>
      <parameter type-id='b9145396'/>
      <return type-id='505bed1a'/>
    </function-type>
    <function-type size-in-bits='64' id='14787bff'>
      <return type-id='a0eb0f08'/>
    </function-type>
    <function-type size-in-bits='64' id='665cba33'>
      <parameter type-id='80f4b756'/>
      <return type-id='cfaaa903'/>
    </function-type>
    <function-type size-in-bits='64' id='76eae593'>
      <parameter type-id='b9145396'/>
      <return type-id='cfaaa903'/>
    </function-type>
    <function-type size-in-bits='64' id='d8b2549b'>
      <parameter type-id='b9145396'/>
      <parameter type-id='cfaaa903'/>
      <return type-id='cfaaa903'/>
    </function-type>
    <function-type size-in-bits='64' id='7240b551'>
      <parameter type-id='cfaaa903'/>
      <return type-id='dae95b06'/>
    </function-type>
    <function-type size-in-bits='64' id='d217f4c9'>
      <parameter type-id='0f087a91'/>
      <return type-id='072fc874'/>
    </function-type>
    <function-type size-in-bits='64' id='5a312308'>
      <parameter type-id='feb94d47'/>
      <parameter type-id='8bfe6f7f'/>
      <parameter type-id='937268ff'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='340f738b'>
      <parameter type-id='3f862c5c'/>
      <parameter type-id='8bfe6f7f'/>
      <parameter type-id='937268ff'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='ca9b2540'>
      <parameter type-id='c0563f85'/>
      <parameter type-id='78c01427'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='3ea3272c'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='335bfbbf'>
      <parameter type-id='9b23c9ad'/>
      <parameter type-id='13956559'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='3ea3272c'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='5bdae138'>
      <parameter type-id='9b23c9ad'/>
      <parameter type-id='f4bf2fbf'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='a96854dd'>
      <parameter type-id='728d0a30'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='8174d481'>
      <parameter type-id='728d0a30'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='c3c4636b'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='ceb93310'>
      <parameter type-id='728d0a30'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='9e344215'>
      <parameter type-id='728d0a30'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='ca8c9de5'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='e7603fe8'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='c894953d'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='274e0b28'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='b1c7d58d'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='ba28086c'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='7369b7e8'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='5b0b769f'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='c660feab'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='b1c7d58d'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='1817eb02'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='cc965468'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b1c7d58d'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='038d9dda'>
      <parameter type-id='ebbbc8ff'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='8c7cc8f3'>
      <parameter type-id='c3c4636b'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='e0cb760a'>
      <parameter type-id='f4bf2fbf'/>
      <parameter type-id='38d2a068'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='3d6fde92'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='23cb08b3'>
      <parameter type-id='f4bf2fbf'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='911ceb5c'>
      <parameter type-id='869cf498'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='61d07463'>
      <parameter type-id='20b8afd7'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='0c2efc32'>
      <parameter type-id='b9145396'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='e21d9d5b'>
      <parameter type-id='7408d286'/>
      <parameter type-id='c3c4636b'/>
      <parameter type-id='c3c4636b'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='91466468'>
      <parameter type-id='7408d286'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='dccf1153'>
      <parameter type-id='9ffaac7b'/>
      <parameter type-id='0f087a91'/>
      <parameter type-id='728d0a30'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='2d5ee44b'>
      <parameter type-id='b8fbb8e5'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='e546293b'/>
      <parameter type-id='fac8f581'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='218ca486'>
      <parameter type-id='f211c68d'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='b22c639c'>
      <parameter type-id='f211c68d'/>
      <parameter type-id='8bfe6f7f'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='8cbe2c7c'>
      <parameter type-id='fe20c176'/>
      <parameter type-id='86e6f8cc'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='c0b1e3d8'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='5325f0e9'>
      <parameter type-id='00866dd2'/>
      <parameter type-id='4d640cbb'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='728d0a30'/>
      <parameter type-id='79797852'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='9193c996'>
      <parameter type-id='00866dd2'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='79797852'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='1c7f2dfc'>
      <parameter type-id='6c88460c'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='3c0d79e3'>
      <parameter type-id='6c88460c'/>
      <parameter type-id='8bfe6f7f'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='79d3e59d'>
      <parameter type-id='6c88460c'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='0c032575'>
      <parameter type-id='8a93788c'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='5ad9ebbc'>
      <parameter type-id='65593461'/>
      <parameter type-id='8696adbb'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='a9092deb'>
      <parameter type-id='0f087a91'/>
      <parameter type-id='728d0a30'/>
      <parameter type-id='0de308a9'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='bea80f7f'>
      <parameter type-id='0f087a91'/>
      <parameter type-id='728d0a30'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='91d9e57d'>
      <parameter type-id='0f087a91'/>
      <parameter type-id='7d3cd834'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='28801a2c'>
      <parameter type-id='4399d212'/>
      <parameter type-id='19e0a72b'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b27d366c'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='57bb0bee'>
      <parameter type-id='4399d212'/>
      <parameter type-id='bcc38be7'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='f602f6d2'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='2f123e09'>
      <parameter type-id='4399d212'/>
      <parameter type-id='86e6f8cc'/>
      <parameter type-id='a6370261'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='06a8dd7c'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='2089016a'>
      <parameter type-id='4399d212'/>
      <parameter type-id='86e6f8cc'/>
      <parameter type-id='8bfe6f7f'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='61e313be'>
      <parameter type-id='2f6353c6'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='e904ea77'>
      <parameter type-id='4dad794d'/>
      <parameter type-id='728d0a30'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='459afdf2'>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='587fbb7a'>
      <parameter type-id='5caf8c36'/>
      <parameter type-id='728d0a30'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='220c7dbf'>
      <parameter type-id='5e703c98'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='de257379'>
      <parameter type-id='6b75f5ac'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='3ea3272c'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='0121f9b1'>
      <parameter type-id='6b75f5ac'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='3ea3272c'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='d01628b4'>
      <parameter type-id='6b75f5ac'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='3ea3272c'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='8ec8125d'>
      <parameter type-id='198e3789'/>
      <parameter type-id='78c01427'/>
      <parameter type-id='64d1a852'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='5c49fd45'>
      <parameter type-id='f6425b5c'/>
      <parameter type-id='f4bf2fbf'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='55932cda'>
      <parameter type-id='39c9cafa'/>
      <parameter type-id='88e823c5'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='3d6fde92'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='9fc94760'>
      <parameter type-id='09704d74'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='a49b5788'>
      <parameter type-id='09704d74'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='78c01427'/>
      <parameter type-id='b68942cf'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='8d57b29b'>
      <parameter type-id='09704d74'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='45541ceb'>
      <parameter type-id='1a4dee21'/>
      <parameter type-id='86e6f8cc'/>
      <parameter type-id='c7a9cd79'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='bd37461c'>
      <parameter type-id='918bf1d1'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='fe20c176'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='dfebc3c6'>
      <parameter type-id='918bf1d1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='39d4095c'>
      <parameter type-id='918bf1d1'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='e0513b8e'>
      <parameter type-id='918bf1d1'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='cca84220'>
      <parameter type-id='918bf1d1'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='646e4207'>
      <parameter type-id='b0a266ea'/>
      <parameter type-id='918bf1d1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='6dc98737'>
      <parameter type-id='9a630704'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='57ec642e'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='57d17adf'>
      <parameter type-id='9a630704'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='57ec642e'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='1aa88087'>
      <parameter type-id='e2424f46'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='201cde8f'>
      <parameter type-id='61da94b3'/>
      <parameter type-id='f4bf2fbf'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='a2ccbba0'>
      <parameter type-id='004cf319'/>
      <parameter type-id='8bfe6f7f'/>
      <parameter type-id='22dc0bf3'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='64802b61'>
      <parameter type-id='818347b9'/>
      <parameter type-id='e2424f46'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='0336774f'>
      <parameter type-id='4b459129'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='9e29dce2'>
      <parameter type-id='4b459129'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='2191671b'>
      <parameter type-id='c69a8ba9'/>
      <parameter type-id='09704d74'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='b9f63e04'>
      <parameter type-id='c69a8ba9'/>
      <parameter type-id='3e86841b'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='2856c9ee'>
      <parameter type-id='6690457d'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='3dba9c2c'>
      <parameter type-id='9ec21923'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='7369b7e8'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='5b0b769f'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='d73947dd'>
      <parameter type-id='3e86841b'/>
      <parameter type-id='e665e345'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='81009fb8'>
      <parameter type-id='3e86841b'/>
      <parameter type-id='e665e345'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='b148c2eb'>
      <parameter type-id='bf1c3c36'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='7369b7e8'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='5b0b769f'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='c0152e91'>
      <parameter type-id='6449a897'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='a2243ea3'>
      <parameter type-id='1b314ba3'/>
      <parameter type-id='64d1a852'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='28c53637'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='4d5271a8'>
      <parameter type-id='6544179b'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='fd6958ec'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='94e896f8'>
      <parameter type-id='6544179b'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='b4e82da7'>
      <parameter type-id='95ab9036'/>
      <parameter type-id='d729e6a1'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='9eea03aa'>
      <parameter type-id='95ab9036'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='39a706e0'>
      <parameter type-id='9e74c7c5'/>
      <parameter type-id='8bfe6f7f'/>
      <parameter type-id='89ee7583'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='6e86230f'>
      <parameter type-id='2eb31751'/>
      <parameter type-id='1316269e'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='91722485'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='4aa27d0e'>
      <parameter type-id='d2fca221'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='cf3afabf'>
      <parameter type-id='d2fca221'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='b68942cf'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='8611fc24'>
      <parameter type-id='d2fca221'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='60f6e2ae'>
      <parameter type-id='7a93f159'/>
      <parameter type-id='d2fca221'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='e5e2bef6'>
      <parameter type-id='64d1a852'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='bde4d730'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='89ee7583'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='e99a4cfe'>
      <parameter type-id='3f144e7f'/>
      <parameter type-id='78c01427'/>
      <parameter type-id='13956559'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='3ea3272c'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='6ff79dab'>
      <parameter type-id='3f144e7f'/>
      <parameter type-id='78c01427'/>
      <parameter type-id='f4bf2fbf'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='fbe795ac'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='3cfca5d7'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='837551e3'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='2e154b9e'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='0226103d'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='f4bf2fbf'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='d5f7a612'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='f4bf2fbf'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='014297e4'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='e546293b'/>
      <parameter type-id='728d0a30'/>
      <parameter type-id='3b2c032e'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='3e68d3ff'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='e546293b'/>
      <parameter type-id='728d0a30'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='3cb24bde'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='e546293b'/>
      <parameter type-id='22dc0bf3'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='97ccb32e'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='d729e6a1'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='f7a02db2'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='b03d080b'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='6d60f45d'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='9c3795e4'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='f8b8ed1c'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='e3a34a4d'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='85835dce'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='b5fe9b76'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='1ad076fe'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='6d60f45d'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='5f02017f'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='cfaaa903'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='bec79a33'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='fa0cff56'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='105cc1c1'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='008a5b2c'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='008a5b2d'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='bf5e6b87'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='bf5e6b88'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='13b073da'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='fb3d1f48'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='e4209672'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='68bb54b7'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='3c42729e'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='26d89992'/>
      <parameter type-id='3b2c032e'/>
      <parameter type-id='3b2c032e'/>
      <parameter type-id='3b2c032e'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='afbd0ae5'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='26d89992'/>
      <parameter type-id='3b2c032e'/>
      <parameter type-id='3b2c032e'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='1e8226e6'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='26d89992'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='8278d7d6'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='04a0608a'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='6d60f45d'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='65ff8165'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='04a0608a'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='6d60f45d'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='4b1b6a9a'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='6c88460c'/>
      <parameter type-id='88e823c5'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='3d6fde92'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='f319ab80'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='6c88460c'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='0da40a13'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='6c88460c'/>
      <parameter type-id='04a0608a'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='396dccc5'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='6c88460c'/>
      <parameter type-id='04a0608a'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='f22e54e3'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='e2424f46'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='e546293b'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='9e5fa2f0'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='ef65d409'/>
      <parameter type-id='e012c283'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='2ed2698c'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='64d1a852'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='728d0a30'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='9da381c4'/>
    </function-type>
    <function-type size-in-bits='64' id='184939ac'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='64d1a852'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='cec79dc6'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='64d1a852'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='4e1a2e7d'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='64d1a852'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='647eafbc'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='8bfe6f7f'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='0e292375'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='8bfe6f7f'/>
      <parameter type-id='3d6fde92'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='42c26eec'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='066b13c7'/>
      <parameter type-id='e546293b'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='ec36c556'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='cfaaa903'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='9403ee33'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='e546293b'/>
      <parameter type-id='09da4cc6'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='4f39e448'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='86450060'>
      <parameter type-id='8bfe6f7f'/>
      <parameter type-id='3b2c032e'/>
      <parameter type-id='3b2c032e'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='168b7138'>
      <parameter type-id='8bfe6f7f'/>
      <parameter type-id='3b2c032e'/>
      <parameter type-id='3b2c032e'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='f74bc8f7'>
      <parameter type-id='8bfe6f7f'/>
      <parameter type-id='3b2c032e'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='9cc3e15c'>
      <parameter type-id='8bfe6f7f'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='c4946268'>
      <parameter type-id='8bfe6f7f'/>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='8234f9b1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='63bf9b9c'>
      <parameter type-id='8bfe6f7f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='df1ec52a'>
      <parameter type-id='07905e17'/>
      <parameter type-id='22dc0bf3'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='300f323f'>
      <parameter type-id='63e36f59'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='e541994f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='5b0b769f'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='fc1eb3a2'>
      <parameter type-id='2b840ec9'/>
      <parameter type-id='1c6bc6c1'/>
      <parameter type-id='8bfe6f7f'/>
      <parameter type-id='bd2419bb'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='83c06caf'>
      <parameter type-id='2b840ec9'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='0457cd98'>
      <parameter type-id='78c01427'/>
      <parameter type-id='f4bf2fbf'/>
      <parameter type-id='1c6bc6c1'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='1673ccb2'>
      <parameter type-id='90421557'/>
      <parameter type-id='90421557'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='57c09a44'>
      <parameter type-id='5d6479ae'/>
      <parameter type-id='e2424f46'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='f4d9a02e'>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='4451b446'/>
      <parameter type-id='2ced38a5'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='a25d4c33'>
      <parameter type-id='63e171df'/>
      <parameter type-id='728d0a30'/>
      <parameter type-id='c894953d'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='fbb3aba8'>
      <parameter type-id='63e171df'/>
      <parameter type-id='728d0a30'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='fe9f0a23'>
      <parameter type-id='63e171df'/>
      <parameter type-id='b9145396'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='1f21a168'>
      <parameter type-id='63e171df'/>
      <parameter type-id='78c01427'/>
      <parameter type-id='8bfe6f7f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='495a2e7e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='ac2d40a6'>
      <parameter type-id='63e171df'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='728d0a30'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='c23cd700'>
      <parameter type-id='0f087a91'/>
      <return type-id='0f087a91'/>
    </function-type>
    <function-type size-in-bits='64' id='92d55c36'>
      <parameter type-id='86e6f8cc'/>
      <return type-id='86e6f8cc'/>
    </function-type>
    <function-type size-in-bits='64' id='d27eb6c0'>
      <parameter type-id='b67d6f0e'/>
      <return type-id='b67d6f0e'/>
    </function-type>
    <function-type size-in-bits='64' id='20da2a86'>
      <parameter type-id='b9145396'/>
      <parameter type-id='5d6479ae'/>
      <parameter type-id='5d6479ae'/>
      <return type-id='e2424f46'/>
    </function-type>
    <function-type size-in-bits='64' id='631f408e'>
      <parameter type-id='e2424f46'/>
      <return type-id='e2424f46'/>
    </function-type>
    <function-type size-in-bits='64' id='4b0ce1d8'>
      <parameter type-id='0974cf7f'/>
      <return type-id='8bfe6f7f'/>
    </function-type>
    <function-type size-in-bits='64' id='e5aa5abd'>
      <parameter type-id='0974cf7f'/>
      <parameter type-id='80f4b756'/>
      <return type-id='8bfe6f7f'/>
    </function-type>
    <function-type size-in-bits='64' id='d0defc8b'>
      <parameter type-id='0974cf7f'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='93e82e01'/>
      <return type-id='8bfe6f7f'/>
    </function-type>
    <function-type size-in-bits='64' id='41015866'>
      <parameter type-id='d729e6a1'/>
      <return type-id='8bfe6f7f'/>
    </function-type>
    <function-type size-in-bits='64' id='d72fc3b7'>
      <parameter type-id='b9145396'/>
      <return type-id='8bfe6f7f'/>
    </function-type>
    <function-type size-in-bits='64' id='c42dd674'>
      <parameter type-id='8bfe6f7f'/>
      <return type-id='8bfe6f7f'/>
    </function-type>
    <function-type size-in-bits='64' id='ae2eaa42'>
      <return type-id='8f92235e'/>
    </function-type>
    <function-type size-in-bits='64' id='ae2eaa43'>
      <return type-id='9c313c2d'/>
    </function-type>
    <function-type size-in-bits='64' id='4c35f87c'>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='1c6bc6c1'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='0aad5b99'>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='80f4b756'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='866438ed'>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='451c856a'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='e054805d'>
      <parameter type-id='f2237a0c'/>
      <return type-id='9c313c2d'/>
    </function-type>
    <function-type size-in-bits='64' id='82c6a494'>
      <parameter type-id='0974cf7f'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='170d1641'>
      <parameter type-id='0974cf7f'/>
      <parameter type-id='80f4b756'/>
      <return type-id='9c313c2d'/>
    </function-type>
    <function-type size-in-bits='64' id='b23c75d2'>
      <parameter type-id='12fea5dd'/>
      <return type-id='8f92235e'/>
    </function-type>
    <function-type size-in-bits='64' id='24bc2838'>
      <parameter type-id='ebbbc8ff'/>
      <return type-id='9c313c2d'/>
    </function-type>
    <function-type size-in-bits='64' id='bb91575c'>
      <parameter type-id='f4bf2fbf'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='fd4ae132'>
      <parameter type-id='f4bf2fbf'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='18f295f8'>
      <parameter type-id='8c348594'/>
      <parameter type-id='ae3e8ca6'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='1caa059b'>
      <parameter type-id='8c348594'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='9edf8362'>
      <parameter type-id='277dadd9'/>
      <return type-id='9c313c2d'/>
    </function-type>
    <function-type size-in-bits='64' id='3eabb13d'>
      <parameter type-id='a274c7e4'/>
      <return type-id='9c313c2d'/>
    </function-type>
    <function-type size-in-bits='64' id='924e4463'>
      <parameter type-id='b9145396'/>
      <return type-id='8f92235e'/>
    </function-type>
    <function-type size-in-bits='64' id='924e4464'>
      <parameter type-id='b9145396'/>
      <return type-id='9c313c2d'/>
    </function-type>
    <function-type size-in-bits='64' id='870ed4d5'>
      <parameter type-id='e1d13e30'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='e105b530'>
      <parameter type-id='cfaaa903'/>
      <return type-id='8f92235e'/>
    </function-type>
    <function-type size-in-bits='64' id='b7599cee'>
      <parameter type-id='cfaaa903'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='9c313c2d'/>
    </function-type>
    <function-type size-in-bits='64' id='db9ad37e'>
      <parameter type-id='0f087a91'/>
      <return type-id='8f92235e'/>
    </function-type>
    <function-type size-in-bits='64' id='a6711f5d'>
      <parameter type-id='728d0a30'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='243ab8c6'>
      <parameter type-id='f211c68d'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='6f21e971'>
      <parameter type-id='e3207a58'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='cc7b79f1'>
      <parameter type-id='6c88460c'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='cce26daa'>
      <parameter type-id='0f087a91'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='a9d05809'>
      <parameter type-id='86e6f8cc'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='ec408ec1'>
      <parameter type-id='5e703c98'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='e7ce07e3'>
      <parameter type-id='b67d6f0e'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='3b41e20d'>
      <parameter type-id='09704d74'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='55240fc2'>
      <parameter type-id='918bf1d1'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='6878c293'>
      <parameter type-id='e2424f46'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='9e9f575a'>
      <parameter type-id='ef65d409'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='87787bce'>
      <parameter type-id='4b459129'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='7b438978'>
      <parameter type-id='3e86841b'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='a11b1dbc'>
      <parameter type-id='6544179b'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='c9058aa1'>
      <parameter type-id='4016a898'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='740d415e'>
      <parameter type-id='d2fca221'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='cb08de44'>
      <parameter type-id='8bfe6f7f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='bded3792'>
      <parameter type-id='b68942cf'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='5faf31a8'>
      <parameter type-id='066b13c7'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='ddf6a706'>
      <parameter type-id='066b13c7'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='fc9332a6'>
      <parameter type-id='2b840ec9'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='c5c76c9c'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='9fc824cd'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='728d0a30'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='3f4e2bec'>
      <parameter type-id='c3c4636b'/>
      <return type-id='eaa32e2f'/>
    </function-type>
    <function-type size-in-bits='64' id='6e1640be'>
      <parameter type-id='277dadd9'/>
      <return type-id='eaa32e2f'/>
    </function-type>
    <function-type size-in-bits='64' id='f588b6ce'>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='eaa32e2f'/>
    </function-type>
  </abi-instr>
</abi-corpus>
