// SPDX-License-Identifier: MIT
/*
 * Runs a command for a limited time, and leaves none of its descendants running.
 *
 *   limit SECONDS COMMAND...
 *
 * The exit status is the command's, or 128 and the signal that killed it, or 124 if it was stopped:
 * by the limit, by SIGTERM, SIGINT or SIGHUP, or by the death of this program's parent.
 */
#include <dirent.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

#define STOPPED 124
/* A killed process can stay in the kernel for long, as in fsync(). */
#define PATIENCE_SECONDS 5

/* Check gives each test a process group of its own, so a group would not hold them all. */
static bool is_descendant(const char *pid, pid_t session)
{
	char path[300], line[512], *field = NULL;
	long parent;
	FILE *stat;

	snprintf(path, sizeof(path), "/proc/%s/stat", pid);
	stat = fopen(path, "re");
	if (!stat)
		return false;
	if (fgets(line, sizeof(line), stat))
		field = strrchr(line, ')');
	fclose(stat);
	/* After the name come the state, the parent, the group and the session. */
	if (!field)
		return false;
	parent = strtol(field + 3, &field, 10);
	field = strchr(field + 1, ' ');
	return parent == getpid() || (field && strtol(field, NULL, 10) == session);
}

/* Returns whether there were any. Orphans, even of other sessions, become our children. */
static bool kill_descendants(pid_t session)
{
	DIR *proc = opendir("/proc");
	bool found = false;

	if (!proc)
		err(1, "/proc");
	while (waitpid(-1, NULL, WNOHANG) > 0)
		;
	for (struct dirent *entry; (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && is_descendant(entry->d_name, session))
			found |= !kill(pid, SIGKILL);
	}
	closedir(proc);
	return found;
}

static pid_t start(char **command, const sigset_t *blocked)
{
	pid_t child = fork();

	if (child < 0)
		err(1, "fork");
	if (child)
		return child;
	setsid();
	signal(SIGINT, SIG_DFL); /* which a shell ignores in what it runs with "&" */
	sigprocmask(SIG_UNBLOCK, blocked, NULL);
	execvp(*command, command);
	err(127, "%s", *command);
}

static int wait_for(pid_t child, const sigset_t *signals)
{
	int number, status;

	while (!sigwait(signals, &number) && number == SIGCHLD)
		if (waitpid(child, &status, WNOHANG) == child)
			return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	return STOPPED;
}

int main(int argc, char **argv)
{
	static const int awaited[] = { SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGTERM };
	long seconds = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
	sigset_t signals;
	double give_up;
	pid_t child;
	int status;

	if (seconds <= 0)
		errx(2, "usage: limit SECONDS COMMAND...");
	sigemptyset(&signals);
	for (size_t i = 0; i < COUNT(awaited); i++)
		sigaddset(&signals, awaited[i]);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	prctl(PR_SET_PDEATHSIG, SIGTERM);

	child = start(argv + 2, &signals);
	alarm((unsigned int)seconds);
	status = wait_for(child, &signals);
	give_up = now() + PATIENCE_SECONDS;
	while (kill_descendants(child) && now() < give_up)
		usleep(5000);
	return status;
}
