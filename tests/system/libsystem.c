/* A stand-in for the few calls that Vaulterm makes to macOS, written from Apple's headers. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

unsigned bootstrap_port = 10, mach_task_self_ = 20, inherited_port = 10, refuses;

int bootstrap_get_root(unsigned port, unsigned *root) { return *root = 11, port != 10; }

int bootstrap_look_up_per_user(unsigned root, const char *name, uid_t user, unsigned *found) {
  return *found = 12, refuses || root != 11 || name || user != getuid();
}

int task_set_special_port(unsigned task, int which, unsigned port) {
  if (task != 20 || which != 4) return 1;
  return inherited_port = port, 0;
}

/* The fields have their sizes and order, so that the compiler works out where each lies. */
struct kinfo_proc {
  struct {
    void *links[2], *vmspace, *sigacts; int flag; char stat; pid_t pid, oppid; int dupfd;
    void *stack, *exit_thread; int debugger, sigwait; unsigned estcpu, cpticks, pctcpu;
    void *wchan, *wmesg; unsigned swtime, slptime; int64_t realtimer[4], rtime[2], ticks[3];
    int traceflag; void *tracep; int siglist; void *textvp; int holdcnt; uint32_t signals[3];
    char priority, usrpri, nice, comm[17]; void *pgrp, *addr; short xstat, acflag; void *ru;
  } proc;
  struct {
    void *paddr, *sess;
    struct { char lock[72]; void *ucred; uint32_t ids[4]; int refcnt; } pcred;
    struct { int32_t ref; uid_t uid; short ngroups; gid_t groups[16]; } ucred;
    struct { int32_t a; void *b; int32_t c[5]; void *d[3]; } vm;
    pid_t ppid, pgid; short jobc; int32_t tdev; pid_t tpgid; void *tsess; char wmesg[8];
    int32_t xsize; short xrssize, xccount, xswrss; int32_t flag; char login[12]; int32_t spare[4];
  } eproc;
};

int sysctl(int *name, unsigned count, struct kinfo_proc *answer, size_t *size, void *new, size_t n) {
  char path[32];
  if (count != 4 || name[0] != 1 || name[1] != 14 || name[2] != 1 || new || n) return -1;
  if (*size < sizeof *answer) return -1;
  sprintf(path, "/proc/%d/stat", name[3]);
  FILE *file = fopen(path, "r");
  *size = 0;
  if (!file) return 0;
  memset(answer, 0xff, sizeof *answer);
  if (fscanf(file, "%*d (%16[^)]) %*c %*d %*d %*d %*d %d", answer->proc.comm, &answer->eproc.tpgid) == 2)
    *size = sizeof *answer;
  return fclose(file);
}
