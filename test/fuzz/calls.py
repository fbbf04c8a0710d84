# Makes raw system calls: [number, arguments...]. An argument is an integer, or [place, bytes] for a pointer to them.
import ctypes, errno, json, mmap, os, signal, socket, sys

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long
SLOT = 3 * mmap.PAGESIZE
memory = mmap.mmap(-1, 6 * SLOT)
base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
for slot in range(1, 7): libc.mprotect(ctypes.c_void_p(base + slot * SLOT - mmap.PAGESIZE), mmap.PAGESIZE, 0)

def value(slot, argument):
    if not isinstance(argument, list): return int(argument)
    place, text = argument
    # "edge" is cut short by a page that cannot be read.
    data = text.encode("latin1") + (b"" if place == "edge" else b"\0")
    end = (slot + 1) * SLOT - mmap.PAGESIZE - (0 if place == "edge" else 256)
    memory[end - len(data) : end] = data
    return base + end - len(data)

held = [os.open(".", os.O_RDONLY), os.open("a", os.O_RDWR), os.open(".mcp.json", os.O_RDONLY),
        os.open(".git", os.O_PATH), os.pipe()[1], socket.socket(socket.AF_UNIX).detach()]
for index, descriptor in enumerate(held): os.dup2(descriptor, 50 + index)
# The timer ends an open that waits for a FIFO's other end.
signal.signal(signal.SIGALRM, lambda *_: None)
results = []
for number, *arguments in json.load(sys.stdin):
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    result = libc.syscall(number, *(ctypes.c_ulong(value(*each)) for each in enumerate(arguments)))
    signal.setitimer(signal.ITIMER_REAL, 0)
    results.append("ok" if result >= 0 else errno.errorcode[ctypes.get_errno()])
    # It fails for a staged file that is refused.
    if result > 2: libc.close(result)
    # A locked workspace would refuse all that follows.
    if os.fstat(50).st_mode & 0o700 != 0o700: os.fchmod(50, 0o755)
print(json.dumps(results))
