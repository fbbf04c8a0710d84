# Applies sequences of file system calls, each in its own folder, and prints the result of every call.
import ctypes, errno, json, os, socket, stat, sys

libc = ctypes.CDLL(None, use_errno=True)
FLAGS = {name: getattr(os, "O_" + name) for name in "RDONLY WRONLY RDWR CREAT EXCL TRUNC APPEND NOFOLLOW DIRECTORY".split()}

def checked(result):
    if result < 0: raise OSError(ctypes.get_errno(), "")

def opened(path, flags, mode, use):
    descriptor = os.open(path, flags | os.O_NONBLOCK, mode)
    try: use(descriptor)
    finally: os.close(descriptor)

def write(path, flags, mode, text):
    # A FIFO takes no part in what the tree holds.
    fill = lambda d: stat.S_ISREG(os.fstat(d).st_mode) and os.write(d, text)
    opened(path, sum(FLAGS[flag.decode()] for flag in flags), mode, fill)

def unnamed(folder, path):
    link = lambda d: checked(libc.linkat(-100, b"/proc/self/fd/%d" % d, -100, path, 0x400))
    opened(folder, os.O_TMPFILE | os.O_WRONLY, 0o640, link)

def unpack(path, mode, moved_to):
    def finish(descriptor):
        if moved_to is not None: os.rename(path, moved_to)
        os.utime(descriptor, (7, 9))
        os.fchmod(descriptor, mode)
    opened(path, os.O_WRONLY | os.O_CREAT, 0o600, finish)

def bind(path):
    with socket.socket(socket.AF_UNIX) as made: made.bind(path)

CALLS = dict(
    write=write, unnamed=unnamed, unpack=unpack, bind=bind, mkdir=os.mkdir, rmdir=os.rmdir, unlink=os.unlink, symlink=os.symlink,
    mkfifo=os.mkfifo, truncate=os.truncate, chmod=os.chmod, umask=os.umask,
    link=lambda old, new, follow: checked(libc.linkat(-100, old, -100, new, 0x400 * follow)),
    rename=lambda old, new, flags: checked(libc.renameat2(-100, old, -100, new, flags)),
    fchmod=lambda path, mode: opened(path, os.O_RDONLY, 0, lambda d: os.fchmod(d, mode)),
    mkdirat=lambda folder, path: opened(folder, os.O_RDONLY, 0, lambda d: os.mkdir(path, dir_fd=d)),
    utime=lambda path, follow: os.utime(path, (7, 9), follow_symlinks=follow),
    access=lambda path: checked(libc.access(path, os.W_OK)),
)

def raw(value):
    return value.encode("latin1") if isinstance(value, str) else [raw(each) for each in value] if isinstance(value, list) else value

def attempt(name, *arguments):
    try: CALLS[name](*raw(list(arguments)))
    except OSError as error: return errno.errorcode[error.errno]
    return "ok"

top, results = os.getcwd(), []
for index, sequence in enumerate(json.load(sys.stdin)):
    os.chdir(f"{top}/{index}")
    os.umask(0o022)
    results.append([attempt(*call) for call in sequence])
print(json.dumps(results))
