// SPDX-License-Identifier: MIT
/*
 * The line that shows the progress of long work, and the signals that interrupt it.
 *
 * Ctrl-C and its like are handled in three states. At first the handler erases the line and lets
 * the signal end the process. Once a command has output to clean up, it calls defer_signals(), and
 * the handler only records the signal. The command sees that by interrupted() and undoes its work,
 * and the signal is raised again on exit. In that last state, a further signal ends the process
 * at once, so that a cleanup which hangs can still be stopped.
 */
#include "term/progress.h"

#include <math.h>
#include <unistd.h>

#include "term/output.h"
#include "term/terminal.h"
#include "util.h"

/* In seconds. Work that is over sooner than the first shows nothing. */
#define DELAY 0.3
#define INTERVAL 0.1
/* A second signal within this time is ignored, because timeout(1) sends each one twice. */
#define REPEAT_DELAY 1.0

#define ERASE "\r\033[K"
#define BAR_MAX 40

static struct {
	const char *verb; /* NULL if nothing is to be shown */
	uint64_t done, total;
	double start, due;
} meter;

/* The signal handler shares these. @caught is the number of a deferred signal, or 0. */
static volatile sig_atomic_t drawn, deferring, caught;

void progress_clear(void)
{
	if (drawn && write(STDERR_FILENO, ERASE, strlen(ERASE)) > 0)
		drawn = false;
}

static void die_by_signal(int number)
{
	progress_clear();
	signal(number, SIG_DFL);
	raise(number);
}

static void on_signal(int number)
{
	static double first;

	if (!deferring || (caught && now() > first + REPEAT_DELAY)) {
		die_by_signal(number);
	} else if (!caught) {
		first = now();
		caught = number;
	}
}

void termination_signals(sigset_t *set)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction old;

	sigemptyset(set);
	/* A signal that nohup or a shell has set to be ignored stays ignored. */
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (!sigaction(numbers[i], NULL, &old) && old.sa_handler != SIG_IGN)
			sigaddset(set, numbers[i]);
}

void catch_signals(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	termination_signals(&action.sa_mask);
	for (int number = 1; number < SIGRTMIN; number++)
		if (sigismember(&action.sa_mask, number))
			sigaction(number, &action, NULL);
	/* A limit on the size of files is then an error, which a save cleans up after. */
	signal(SIGXFSZ, SIG_IGN);
	/* A reader that closes the pipe early is no error, even if a parent ignores this. */
	signal(SIGPIPE, SIG_DFL);
}

void defer_signals(void)
{
	deferring = true;
}

bool interrupted(void)
{
	return caught;
}

void deliver_signals(void)
{
	deferring = false;
	if (caught)
		die_by_signal(caught);
}

static void format_time_left(char *text, size_t size, double seconds)
{
	long whole = seconds < 100 * 3600 ? lround(ceil(seconds)) : -1;

	if (whole < 0)
		snprintf(text, size, "-:--");
	else if (whole < 3600)
		snprintf(text, size, "%ld:%02ld", whole / 60, whole % 60);
	else
		snprintf(text, size, "%ld:%02ld:%02ld", whole / 3600, whole / 60 % 60, whole % 60);
}

static void draw(double seconds)
{
	double share = meter.done < meter.total ? (double)meter.done / (double)meter.total : 1;
	double rate = (double)meter.done / seconds;
	int columns = columns_of(STDERR_FILENO) ? columns_of(STDERR_FILENO) : 80;
	char left[32], line[128], bar[3 * BAR_MAX + 3], *end = bar;
	int cells;

	format_time_left(left, sizeof(left), seconds * (1 - share) / share);
	/* A "^C" must not wrap the line, of which only the end could then be erased. */
	columns -= (int)strlen("^C");
	cells = columns - 3 -
		snprintf(line, sizeof(line), "%s %3d%% of %s, %9s, %s left", meter.verb,
			 (int)(100 * share), HUMAN(meter.total), RATE(rate), left);
	/* In tens, so that the bar keeps its length while the figures change theirs. */
	cells = cells < BAR_MAX ? cells / 10 * 10 : BAR_MAX;
	end = stpcpy(end, cells > 0 ? "  " : "");
	for (int i = 0; i < cells; i++)
		end = stpcpy(end, i + 0.5 < share * cells ? "█" : "░");
	drawn = true;
	fprintf(stderr, "\r%.*s%s\033[K", columns - 1, line, bar);
}

void progress_begin(const char *verb, uint64_t total)
{
	meter.verb = is_terminal(STDERR_FILENO) ? verb : NULL;
	meter.done = 0;
	meter.total = total;
	meter.start = now();
	meter.due = meter.start + DELAY;
}

void progress_set(uint64_t done, uint64_t total)
{
	double time = meter.verb ? now() : 0;
	pid_t foreground;

	meter.done = done;
	meter.total = total;
	if (!meter.verb || time < meter.due)
		return;
	meter.due = time + INTERVAL;
	/* A job in the background must not write over the prompt. */
	foreground = tcgetpgrp(STDERR_FILENO);
	if (foreground <= 0 || foreground == getpgrp())
		draw(time - meter.start);
}

void progress_add(uint64_t nbytes)
{
	progress_set(meter.done + nbytes, meter.total);
}

int progress_callback(const struct lt_progress *progress, void *arg)
{
	progress_set(progress->bytes_done, progress->bytes_total);
	return interrupted();
}

void progress_end(void)
{
	progress_clear();
	meter.verb = NULL;
}
