/* A source for nsswitch.conf, as libvirt's or mDNS's is: each name that ends in ".lab" has ADDRESS. */
#include <arpa/inet.h>
#include <netdb.h>
#include <nss.h>
#include <string.h>

enum nss_status _nss_lab_gethostbyname2_r(const char *name, int family, struct hostent *host, char *buffer, size_t size,
					  int *error, int *host_error)
{
	static struct in_addr address;
	static char *addresses[] = {(char *)&address, NULL}, *aliases[] = {NULL};
	const char *suffix = strrchr(name, '.');

	if (family != AF_INET || suffix == NULL || strcmp(suffix, ".lab") != 0) {
		*host_error = HOST_NOT_FOUND;
		return NSS_STATUS_NOTFOUND;
	}
	inet_pton(AF_INET, ADDRESS, &address);
	*host = (struct hostent){(char *)name, aliases, AF_INET, sizeof address, addresses};
	return NSS_STATUS_SUCCESS;
}
