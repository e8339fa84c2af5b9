/* SPDX-License-Identifier: MIT */
/* The terminal: its size, its colours, and text that has to fit it. */
#ifndef TERMINAL_H
#define TERMINAL_H

#include <stdbool.h>

enum style { PLAIN, BOLD, ALERT, RED, GREEN, YELLOW };

/* Whether @fd is a terminal that understands escape sequences. */
bool is_terminal(int fd);
bool has_colour(void);
/* These give $COLUMNS or $LINES, or else the terminal's size, or 0 if there is neither. */
int columns_of(int fd);
int output_columns(void);
int output_lines(void);
int text_width(const char *text);
/* Returns the last @width characters of @text. */
const char *text_tail(const char *text, int width);
void print_styled(enum style style, const char *text);
/* Prints @path escaped, and without its start if @beside more characters would not fit the line. */
void print_path(const char *path, int beside);
/* Prints @text and a newline, wrapped to start each line at @indent, where the cursor must be. */
void print_wrapped(const char *text, int indent);

#endif
