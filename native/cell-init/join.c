// Does what needs rights in a cell's namespaces. It joins them from outside, but never the PID namespace, so no
// process of the cell can see it. Its rights come from owning the user namespace: it needs no privilege on the host.
#include "channel.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <linux/nsfs.h>
#include <linux/openat2.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { MOUNTS_FD = 5, NETWORK_FD = 6 };

// No component is followed, so a cell cannot steer a mount. A symlink in last place is opened itself.
static int hold(const char *path) {
  struct open_how how = {.flags = O_PATH | O_NOFOLLOW, .resolve = RESOLVE_NO_SYMLINKS};
  return syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

static long attach(int tree, int target) {
  return syscall(SYS_move_mount, tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

static long set_attributes(int tree, int flags, struct mount_attr attributes) {
  return syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | flags, &attributes, sizeof attributes);
}

static void place(int tree, const char *at) {
  int target = MUST(hold(at), "open %s", at);
  MUST(attach(tree, target), "mount %s", at);
  close(tree);
  close(target);
}

static void enter(void) {
  MUST(setns(MOUNTS_FD, CLONE_NEWNS), "join the cell's mount namespace");
  MUST(setns(NETWORK_FD, CLONE_NEWNET), "join the cell's network namespace");
}

// The kernel clones only mounts of the caller's own namespace, so each object is found again in a copy of the host's.
// A clone is read-only and private throughout before it is attached.
static void enter_with_trees(void) {
  struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};
  read_only.propagation = MS_PRIVATE;
  size_t count = number();
  int *trees = allocate(count + 1, sizeof *trees);
  MUST(unshare(CLONE_NEWNS), "copy the host's mounts");
  // Held until exit: taking a namespace apart is slow, and nobody waits for it then.
  MUST(open("/proc/self/ns/mnt", O_RDONLY), "hold the host's mounts");
  for (size_t i = 0; i < count; i++) {
    int object = expected_object();
    trees[i] =
        MUST(syscall(SYS_open_tree, object, "", AT_EMPTY_PATH | AT_RECURSIVE | OPEN_TREE_CLONE), "clone a mount");
    MUST(set_attributes(trees[i], AT_RECURSIVE, read_only), "make a mount read-only");
    close(object);
  }
  enter();
  for (size_t i = 0; i < count; i++) place(trees[i], word());
}

// The operands are a count, and that many pairs of a mount and its new place. All are opened before the first moves,
// so that a missing one changes nothing, and the moves follow each other closely.
static void move(void) {
  size_t ends = 2 * number();
  int *held = allocate(ends + 1, sizeof *held);
  const char **paths = allocate(ends + 1, sizeof *paths);
  for (size_t i = 0; i < ends; i++) {
    paths[i] = word();
    held[i] = MUST(hold(paths[i]), "open %s", paths[i]);
  }
  for (size_t i = 0; i < ends; i += 2) MUST(attach(held[i], held[i + 1]), "mount %s", paths[i + 1]);
  for (size_t i = 0; i < ends; i++) close(held[i]);
}

// Relative paths then lead into a writable copy of a sealed mount. The copy holds none of the mounts beneath it, and
// is never attached, so no process of the cell can reach it.
static void edit(void) {
  int sealed = expected_object();
  int tree = MUST(syscall(SYS_open_tree, sealed, "", AT_EMPTY_PATH | OPEN_TREE_CLONE), "copy a mount");
  MUST(set_attributes(tree, 0, (struct mount_attr){.attr_clr = MOUNT_ATTR_RDONLY}), "make a copy writable");
  MUST(fchdir(tree), "enter a copy");
}

// The operands are a folder, a name, the type and permissions, and a symlink's target. What has that name stays.
static void make(void) {
  const char *folder = word(), *name = word();
  mode_t mode = number();
  const char *target = word();
  int parent = MUST(hold(folder), "open %s", folder);
  int made = S_ISDIR(mode)   ? mkdirat(parent, name, mode)
             : S_ISLNK(mode) ? symlinkat(target, parent, name)
                             : mknodat(parent, name, mode, 0);
  if (made < 0 && errno != EEXIST) fail("make %s in %s", name, folder);
  close(parent);
}

static void hand_over_path(void) {
  const char *path = word();
  hand_over(MUST(hold(path), "open %s", path));
}

// The operands are the source, the attributes that the copy gets in addition, and its place.
static void copy(void) {
  const char *from = word();
  int source = MUST(hold(from), "open %s", from);
  int tree = MUST(syscall(SYS_open_tree, source, "", AT_EMPTY_PATH | OPEN_TREE_CLONE), "copy %s", from);
  MUST(set_attributes(tree, 0, (struct mount_attr){.attr_set = number()}), "restrict %s", from);
  place(tree, word());
  close(source);
}

// Private as well: a mount that the host makes later would arrive writable.
static void seal(void) {
  struct mount_attr sealed = {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID, .propagation = MS_PRIVATE};
  MUST(set_attributes(hold("/"), AT_RECURSIVE, sealed), "make the view read-only");
}

static void unseal(void) {
  const char *path = word();
  struct mount_attr writable = {.attr_clr = MOUNT_ATTR_RDONLY};
  MUST(set_attributes(hold(path), 0, writable), "make %s writable", path);
}

static void restrict_mount(void) {
  const char *path = word();
  int flags = number();
  MUST(set_attributes(hold(path), flags, (struct mount_attr){.attr_set = number()}), "restrict %s", path);
}

static void make_cover(const char *source, bool folder, int permissions, const char *content, size_t length) {
  if (folder) return (void)MUST(mkdir(source, 0555 & permissions), "make a cover");
  int file = MUST(open(source, O_WRONLY | O_CREAT | O_EXCL, 0644 & permissions), "make a cover");
  for (size_t done = 0; done < length;) done += MUST(write(file, content + done, length - done), "write a cover");
  close(file);
}

// `source` is a new name in a folder that no cell can enter.
static void cover(void) {
  int index = number();
  const char *path = word(), *source = word();
  int permissions = number();
  size_t length;
  const char *content = bytes(&length);
  struct stat status;
  int target = hold(path);
  if (target < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES))
    return report(MISSED, index);
  MUST(target, "open %s", path);
  MUST(fstat(target, &status), "examine %s", path);
  make_cover(source, S_ISDIR(status.st_mode), permissions, content, length);
  int tree = MUST(syscall(SYS_open_tree, AT_FDCWD, source, OPEN_TREE_CLONE), "cover %s", path);
  MUST(set_attributes(tree, 0, (struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY}), "cover %s", path);
  if (attach(tree, target) < 0) errno == ENOENT ? report(MISSED, index) : fail("cover %s", path);
  close(tree);
  close(target);
}

// The kernel unmounts only by name, so each mount is named by its descriptor, in a /proc that knows this process.
// A mount is taken away only if it shows the given object: a cell that moves folders cannot steer this to a decoy.
static void enter_and_unmount(void) {
  enum { DETACH = 2 };
  int descriptors = MUST(open("/proc/self/fd", O_PATH), "open /proc");
  enter();
  MUST(fchdir(descriptors), "enter /proc");
  for (size_t left = number(); left > 0; left--) {
    const char *path = word();
    uint64_t device = number(), inode = number();
    struct stat found;
    char name[16];
    int target = hold(path);
    if (target < 0) continue;
    MUST(fstat(target, &found), "examine %s", path);
    snprintf(name, sizeof name, "%d", target);
    if (found.st_ino == inode && found.st_dev == makedev(device & UINT32_MAX, device >> 32))
      MUST(syscall(SYS_umount2, name, DETACH), "unmount %s", path);
    close(target);
  }
}

static int new_socket(void) {
  int family = number(), type = number(), yes = 1;
  int fd = socket(family, type, 0);
  if (fd >= 0 && family == AF_INET6) setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &yes, sizeof yes);
  return fd;
}

static void open_listener(void) {
  const char *name = word();
  int fd = MUST(new_socket(), "open a socket for %s", name);
  size_t length;
  const struct sockaddr *address = (struct sockaddr *)bytes(&length);
  MUST(bind(fd, address, length), "bind %s", name);
  if (listen(fd, SOMAXCONN) < 0 && errno != EOPNOTSUPP) fail("listen on %s", name);
  hand_over(fd);
}

static void open_socket(void) {
  int fd = new_socket();
  fd < 0 ? report(MISSED, errno) : hand_over(fd);
}

static const struct step STEPS[] = {
    {"enter", enter},
    {"enter-with", enter_with_trees},
    {"enter-and-unmount", enter_and_unmount},
    {"move", move},
    {"edit", edit},
    {"make", make},
    {"hand-over", hand_over_path},
    {"copy", copy},
    {"seal", seal},
    {"unseal", unseal},
    {"restrict", restrict_mount},
    {"cover", cover},
    {"listen", open_listener},
    {"socket", open_socket},
    {0},
};

int main(void) {
  // The namespace that owns the mounts. The program runs one level below it, where it has no say over them.
  int owner = MUST(ioctl(MOUNTS_FD, NS_GET_USERNS), "find the cell's user namespace");
  MUST(setns(owner, CLONE_NEWUSER), "join the cell's user namespace");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  umask(0);
  follow_plan(STEPS);
  report(READY, 0);
}
