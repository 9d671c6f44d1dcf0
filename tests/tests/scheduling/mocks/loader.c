// An OpenCL library that passes calls on to the real one, but makes every device a GPU with a made-up
// identity and little free memory.
//
// The file that MOCK_HARDWARE names has a word and a number for each device, in the order in which the
// devices are first asked about. The word is the extension that tells the identity (uuid, khr, nv or amd),
// and the number is the PCI bus, or the first byte of the UUID.
//
// While the file that MOCK_HOLD_BUILDS names exists, a build makes it non-empty and waits.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OUT_OF_RESOURCES = -5, LARGEST_BUFFER = 1 << 20, MAX_DEVICES = 8 };

static int answer(const void *value, size_t size, void *to, size_t *size_to) {
    if (to) memcpy(to, value, size);
    if (size_to) *size_to = size;
    return 0;
}

int clGetDeviceInfo(void *device, uint32_t name, size_t room, void *to, size_t *size_to) {
    static void *seen[MAX_DEVICES];
    int index = 0;
    while (seen[index] && seen[index] != device) index++;
    seen[index] = device;

    char word[8] = "";
    unsigned number = 0;
    FILE *file = fopen(getenv("MOCK_HARDWARE"), "r");
    while (index-- >= 0 && fscanf(file, "%7s %u", word, &number) == 2) {}
    fclose(file);
    const char *extension = word[0] == 'u'   ? "cl_khr_device_uuid"
                            : word[0] == 'k' ? "cl_khr_pci_bus_info"
                            : word[0] == 'n' ? "cl_nv_device_attribute_query"
                                             : "cl_amd_device_attribute_query";
    // Every PCI address is domain 0, this bus, device 2 and function 1.
    switch (name) {
    case 0x1000: return answer(&(uint64_t){4}, 8, to, size_to);                   // TYPE: GPU
    case 0x1030: return answer(extension, strlen(extension) + 1, to, size_to);    // EXTENSIONS
    case 0x106A: return answer((uint8_t[16]){number}, 16, to, size_to);           // UUID_KHR
    case 0x410F: return answer((uint32_t[]){0, number, 2, 1}, 16, to, size_to);   // PCI_BUS_INFO_KHR
    case 0x4008: return answer(&number, 4, to, size_to);                          // PCI_BUS_ID_NV
    case 0x4009: return answer(&(uint32_t){2 << 3 | 1}, 4, to, size_to);          // PCI_SLOT_ID_NV
    case 0x4037: return answer((uint8_t[24]){1, [21] = number, 2, 1}, 24, to, size_to); // TOPOLOGY_AMD
    }
    __typeof__(clGetDeviceInfo) *real = dlsym(RTLD_NEXT, "clGetDeviceInfo");
    return real(device, name, room, to, size_to);
}

void *clCreateBuffer(void *context, uint64_t flags, size_t size, void *host, int *error) {
    if (size > LARGEST_BUFFER) {
        *error = OUT_OF_RESOURCES;
        return NULL;
    }
    __typeof__(clCreateBuffer) *real = dlsym(RTLD_NEXT, "clCreateBuffer");
    return real(context, flags, size, host, error);
}

int clBuildProgram(void *program, uint32_t count, void *devices, char *options, void *notify, void *data) {
    while (truncate(getenv("MOCK_HOLD_BUILDS"), 1) == 0) usleep(1000);
    __typeof__(clBuildProgram) *real = dlsym(RTLD_NEXT, "clBuildProgram");
    return real(program, count, devices, options, notify, data);
}
