// SPDX-License-Identifier: MIT
/* The terminal: its size, its colours, and text that has to fit it. */
#include "term/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "util.h"

/* However little room there is, this much of a path is shown. */
#define PATH_LEAST 20

bool is_terminal(int fd)
{
	const char *name = getenv("TERM");

	return isatty(fd) && !(name && !strcmp(name, "dumb"));
}

static int from_environment(const char *name, int otherwise)
{
	const char *text = getenv(name);
	long value = text ? strtol(text, NULL, 10) : 0;

	return value > 0 && value <= UINT16_MAX ? (int)value : otherwise;
}

static struct winsize size_of(int fd)
{
	struct winsize size;

	return ioctl(fd, TIOCGWINSZ, &size) ? (struct winsize){ 0 } : size;
}

int columns_of(int fd)
{
	return from_environment("COLUMNS", size_of(fd).ws_col);
}

int output_columns(void)
{
	return columns_of(STDOUT_FILENO);
}

int output_lines(void)
{
	return from_environment("LINES", size_of(STDOUT_FILENO).ws_row);
}

bool has_colour(void)
{
	static int answer = -1;

	if (answer < 0) {
		const char *no_colour = getenv("NO_COLOR");

		answer = is_terminal(STDOUT_FILENO) && !(no_colour && *no_colour);
	}
	return answer;
}

void print_styled(enum style style, const char *text)
{
	static const char *const codes[] = {
		[BOLD] = "1", [ALERT] = "1;31", [RED] = "31", [GREEN] = "32", [YELLOW] = "33",
	};

	if (style && has_colour())
		printf("\033[%sm%s\033[0m", codes[style], text);
	else
		fputs(text, stdout);
}

/* Counts characters, so that names outside ASCII line up too. */
int text_width(const char *text)
{
	int n = 0;

	for (; *text; text++)
		n += (*text & 0xc0) != 0x80;
	return n;
}

const char *text_tail(const char *text, int width)
{
	const char *at = text + strlen(text);

	while (at > text && width > 0)
		width -= (*--at & 0xc0) != 0x80;
	return at;
}

void print_path(const char *path, int beside)
{
	int room = output_columns() - beside;
	char *text = shown_path(path);

	room = room < PATH_LEAST ? PATH_LEAST : room;
	if (output_columns() && text_width(text) > room) {
		const char *tail = text_tail(text, room - 1), *slash = strchr(tail, '/');

		printf("…%s", slash && slash[1] ? slash : tail);
	} else {
		fputs(text, stdout);
	}
	free(text);
}

void print_wrapped(const char *text, int indent)
{
	int column = indent, columns = output_columns();

	while (*text) {
		char *word = must(strndup(text, strcspn(text, " ")));

		if (column > indent && columns && column + 1 + text_width(word) > columns)
			column = printf("\n%*s", indent, "") - 1;
		else if (column > indent)
			column += printf(" ");
		fputs(word, stdout);
		column += text_width(word);
		text += strlen(word);
		text += strspn(text, " ");
		free(word);
	}
	putchar('\n');
}
