/* SPDX-License-Identifier: MIT */
/* The arguments of options. Each parser sets @field, of the type beside it, or exits. */
#ifndef PARSE_H
#define PARSE_H

/* Prints @problem and the escaped @word, and exits with EXIT_USAGE. */
_Noreturn void bad_usage(const char *problem, const char *word);

void parse_count(void *field, const char *word); /* uint64_t */
void parse_device(void *field, const char *word); /* const char * */
void parse_dtype(void *field, const char *word); /* enum lt_dtype */
void parse_engine(void *field, const char *word); /* enum lt_engine */
void parse_order(void *field, const char *word); /* enum lt_order */
void parse_pattern(void *field, const char *word); /* struct patterns, which it adds to */
void parse_png_path(void *field, const char *word); /* const char * */
void parse_raw(void *field, const char *word); /* struct raw */
void parse_sides(void *field, const char *word); /* struct size */
void parse_size(void *field, const char *word); /* uint64_t */
void parse_tolerance(void *field, const char *word); /* double */

#endif
