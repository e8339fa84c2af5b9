// SPDX-License-Identifier: MIT
package org.lazytensor;

import java.util.HashMap;
import java.util.Map;

/**
 * The layout of a C struct, from its members in order. LayoutTest checks each against the headers.
 *
 * <p>A member has 8 bytes unless a colon gives its size, and bars join those of a union. A struct
 * that starts with its size may have more members in C, which the library then takes to be zero.
 */
enum Struct {
    ERROR("code:4 message:1020"),
    STR("data len"),
    DEVICE("type:4 index:4"),
    META("type:4 dtype:4 integer|real|text.data|array.count text.len|array.items"),
    LAYOUT("size dtype:4 rank:4 shape strides itemsize"),
    FILE_OPTS("size context name release release_arg raw raw_offset flags timeout_ms progress "
            + "progress_arg strip_prefix"),
    PLACE_OPTS("size context device stream"),
    WRAP_OPTS("size device release release_arg flags"),
    MAPPING_OPTS("size context flags"),
    LOAD_ITEM("source dest dtype:4 device.type:4 device.index:4 reserved:4"),
    LOAD_OPTS("size context device stream alloc alloc_arg flags dtype:4 reserved:4"),
    SCAN_OPTS("size context stream flags dtypes"),
    SPAN("index offset data nbytes last:1 reserved:16"),
    PAIR("key.data key.len value.data value.len"),
    SAVE_ITEM("tensor name name_len dtype:4 reserved:12"),
    SAVE_OPTS("size context stream flags metadata metadata_count shard_bytes snapshot_bytes "
            + "dtype:4 reserved:4 origin lock_timeout_ms"),
    ARG("tensor dtype:4 real integer"),
    FIELD("size name shards count window stride offsets max_length pad_multiple pad:32 scale:32 "
            + "shift:32 flags dtype:4 reserved:4 extras end_token:32 row_offset"),
    DATASET_OPTS("size context copy_bytes cache_bytes progress progress_arg"),
    MIX_OPTS("size weights samples progress progress_arg"),
    SPLIT_OPTS("size seed order:4 reserved:4"),
    LOADER_OPTS("size batch_size seed indices block_size device stream flags order:4 tail:4 rank:4 "
            + "world:4 depth:4 blocks_mixed:4 progress progress_arg"),
    LOADER_STATUS("size epoch position steps_left ready batches bytes_cached bytes_cold waits "
            + "wait_read_ns wait_gather_ns wait_gpu_ns warning step");

    record Member(int offset, int size) {}

    final Map<String, Member> members = new HashMap<>();
    final int size;

    Struct(String description) {
        int end = 0;
        for (String member : description.split(" ")) {
            String[] parts = member.split(":");
            int bytes = parts.length == 1 ? 8 : Integer.parseInt(parts[1]);
            int alignment = Math.min(Integer.lowestOneBit(bytes), 8);
            int offset = (end + alignment - 1) & -alignment;
            for (String name : parts[0].split("\\|")) {
                members.put(name, new Member(offset, bytes));
            }
            end = offset + bytes;
        }
        size = end;
    }

    Pointer at(long address) {
        return new Pointer(this, address);
    }

    /** A struct in memory. */
    record Pointer(Struct type, long address) {
        /** Element {@code index} of the array that this one starts. */
        Pointer element(int index) {
            return type.at(address + (long) index * type.size);
        }

        long addressOf(String name) {
            return address + type.members.get(name).offset;
        }

        long get(String name) {
            Member member = type.members.get(name);
            return switch (member.size) {
                case 8 -> Memory.getLong(address + member.offset);
                case 4 -> Memory.getInt(address + member.offset);
                default -> throw new AssertionError(name);
            };
        }

        Pointer set(String name, long value) {
            Member member = type.members.get(name);
            switch (member.size) {
                case 8 -> Memory.setLong(address + member.offset, value);
                case 4 -> Memory.setInt(address + member.offset, (int) value);
                default -> throw new AssertionError(name);
            }
            return this;
        }

        String text(String data, String length) {
            return Memory.text(get(data), get(length));
        }
    }
}
