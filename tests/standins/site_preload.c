/* For /etc/ld.so.preload of a lab host. Built with PROGRAM_LOG, it notes each program that a user other than root
   starts. Built with MACHINE, it makes the host give that name for its CPU architecture. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#ifdef PROGRAM_LOG
__attribute__((constructor)) static void note_program(int count, char **words) {
    char line[PIPE_BUF];
    ssize_t size = readlink("/proc/self/exe", line, sizeof line / 2);
    int log = getuid() && size > 0 ? open(PROGRAM_LOG, O_WRONLY | O_APPEND) : -1;
    if (log < 0) return;
    for (int word = 1; word < count && size < (ssize_t)sizeof line - 64; word++) {
        size_t length = strcspn(words[word], "\n");
        length = length < 60 ? length : 60;
        line[size++] = ' ';
        memcpy(line + size, words[word], length);
        size += length;
    }
    line[size++] = '\n';
    if (write(log, line, size) != size) _exit(125);
    close(log);
}
#endif

#ifdef MACHINE
int uname(struct utsname *names) {
    int result = syscall(SYS_uname, names);
    strcpy(names->machine, MACHINE);
    return result;
}
#endif
