# SPDX-License-Identifier: MIT
dist_man_MANS = \
	man/lazytensor.7 \
	man/lazytensor-arrow.7 \
	man/lazytensor-samples.7 \
	man/lazytensor-compute.7 \
	man/lazytensor-dcp.7 \
	man/lazytensor-gguf.7 \
	man/lazytensor-mounts.7 \
	man/lazytensor-merge.7 \
	man/lazytensor-onnx.7 \
	man/lazytensor-ltsum.5 \
	man/lazytensor-ltz.5 \
	man/lazytensor-order.5 \
	man/lazytensor-remote.7 \
	man/lazytensor-scaled.7 \
	man/lazytensor-torch.7 \
	man/lazytensor-zip.7 \
	man/lt_allocator_configure.3 \
	man/lt_appender_open.3 \
	man/lt_batch_extra.3 \
	man/lt_batch_origins.3 \
	man/lt_batch_tensor.3 \
	man/lt_comm_all_reduce.3 \
	man/lt_comm_load.3 \
	man/lt_comm_new.3 \
	man/lt_concat.3 \
	man/lt_context_new.3 \
	man/lt_copy.3 \
	man/lt_dataset_mix.3 \
	man/lt_dataset_new.3 \
	man/lt_dataset_read.3 \
	man/lt_dataset_split.3 \
	man/lt_device_init.3 \
	man/lt_dlpack_export.3 \
	man/lt_dtype_name.3 \
	man/lt_event_new.3 \
	man/lt_file_load_into.3 \
	man/lt_file_measure.3 \
	man/lt_file_metadata.3 \
	man/lt_file_nesting.3 \
	man/lt_file_open.3 \
	man/lt_file_pack.3 \
	man/lt_file_save.3 \
	man/lt_file_sum.3 \
	man/lt_folder_list.3 \
	man/lt_file_tensor.3 \
	man/lt_fill.3 \
	man/lt_gather_rows.3 \
	man/lt_group_by_layer.3 \
	man/lt_load_next.3 \
	man/lt_load_start.3 \
	man/lt_loader_new.3 \
	man/lt_loader_save.3 \
	man/lt_mapping_open.3 \
	man/lt_mapping_pin.3 \
	man/lt_matmul.3 \
	man/lt_memory_limit.3 \
	man/lt_mirror_new.3 \
	man/lt_paths_pin.3 \
	man/lt_reduce.3 \
	man/lt_save_query.3 \
	man/lt_save_start.3 \
	man/lt_scan_start.3 \
	man/lt_sort.3 \
	man/lt_sparse_new.3 \
	man/lt_str_escape.3 \
	man/lt_stream_new.3 \
	man/lt_streamer_acquire.3 \
	man/lt_streamer_new.3 \
	man/lt_tensor_alloc.3 \
	man/lt_tensor_data.3 \
	man/lt_tensor_export.3 \
	man/lt_tensor_map.3 \
	man/lt_tensor_new.3 \
	man/lt_paths_match.3 \
	man/lt_tensor_offsets.3 \
	man/lt_tensor_origin.3 \
	man/lt_tensor_overlaps.3 \
	man/lt_tensor_reshape.3 \
	man/lt_tensor_scaling.3 \
	man/lt_tensor_slice.3 \
	man/lt_tensor_stats.3 \
	man/lt_tensors_open.3 \
	man/lt_tensors_register.3 \
	man/lt_unary.3 \
	man/lt_writer_open.3 \
	man/tensor-inspect.1

# Prints "page alias" for every other name on a man3 page's NAME line, as they are installed.
man_aliases = \
	for page in $(dist_man_MANS); do \
		case $$page in *.3) ;; *) continue ;; esac; \
		base=`basename $$page .3`; \
		for name in `sed -n '/^\.SH NAME/,/ \\\\- /{/^\./d;s/ \\\\- .*//;s/,/ /g;p;}' \
				"$(srcdir)/$$page"`; do \
			test $$name = $$base || \
				echo `printf '%s\n' $$base $$name | sed '$(transform)'`; \
		done; \
	done

install-data-hook:
	$(man_aliases) | while read -r page alias; do \
		(cd "$(DESTDIR)$(man3dir)" && rm -f $$alias.3 && $(LN_S) $$page.3 $$alias.3) || exit; \
	done

uninstall-hook:
	$(man_aliases) | while read -r page alias; do \
		rm -f "$(DESTDIR)$(man3dir)/$$alias.3" || exit; \
	done
