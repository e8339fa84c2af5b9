/* SPDX-License-Identifier: MIT */
/* Numbers as text for people, and JSON for programs. */
#ifndef OUTPUT_H
#define OUTPUT_H

#include <jansson.h>
#include <stdint.h>

/* These give text such as "1.5 MiB" and "2.15 GB/s", which lasts until the end of the block. */
#define HUMAN(nbytes) human_size((char[16]){ 0 }, nbytes)
#define RATE(rate) human_rate((char[16]){ 0 }, rate)
/* This gives "0%" or "100%" only if that is exact. */
#define PERCENT(part, whole) percentage((char[16]){ 0 }, part, whole)
const char *human_size(char buf[16], uint64_t nbytes);
const char *human_rate(char buf[16], double bytes_per_second);
const char *percentage(char buf[16], uint64_t part, uint64_t whole);
const char *plural(uint64_t count);

/* NaN and the infinities become null, as JSON has no number for them. */
json_t *number_json(double value);
/* A path that is not UTF-8 is escaped. */
json_t *path_json(const char *path);
/* These four take over the reference to @value. The last two write it to standard output. */
void set_json(json_t *object, const char *key, json_t *value);
void append_json(json_t *array, json_t *value);
void put_json(json_t *value);
void put_json_line(json_t *value);

#endif
