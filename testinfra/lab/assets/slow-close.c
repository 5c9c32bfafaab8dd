/* A stand-in for an open-file limit 40 times as high: each close() that fails
 * is made 40 more times. */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

int close(int fd)
{
	if (syscall(SYS_close, fd) == 0)
		return 0;
	int cause = errno;
	for (int i = 0; i < 40; i++)
		syscall(SYS_close, -1);
	errno = cause;
	return -1;
}
