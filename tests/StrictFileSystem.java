import java.io.EOFException;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.util.Progressable;
import org.apache.spark.TaskContext;

/**
 * The local disk as strict://store/PATH, with an object store's refusals: no seek to the end of a
 * file, no append, no rename over a file or into a missing folder, and no file before its close.
 * It counts what is asked outside Spark's tasks. Nothing fits below a folder named "full".
 */
public class StrictFileSystem extends FileSystem {
  private static final AtomicLong requests = new AtomicLong();
  private static final AtomicLong opens = new AtomicLong();
  private static final AtomicLong bytes = new AtomicLong();
  private static final URI STORE = URI.create("strict://store");

  /** The driver's requests, opens and bytes read since the last call. */
  public static String takeCounts() {
    return requests.getAndSet(0) + " " + opens.getAndSet(0) + " " + bytes.getAndSet(0);
  }

  private static void count(AtomicLong counter, long amount) {
    if (TaskContext.get() == null) counter.addAndGet(amount);
  }

  private java.io.File request(Path path) {
    count(requests, 1);
    return new java.io.File(makeQualified(path).toUri().getPath());
  }

  private FileStatus status(java.io.File file) {
    Path path = makeQualified(new Path(null, null, file.getPath()));
    boolean folder = file.isDirectory();
    return new FileStatus(folder ? 0 : file.length(), folder, 1, 32 << 20, file.lastModified(), path);
  }

  @Override public String getScheme() { return "strict"; }
  @Override public URI getUri() { return STORE; }
  @Override public Path getWorkingDirectory() { return new Path(STORE + "/"); }
  @Override public void setWorkingDirectory(Path path) {}

  @Override public FileStatus getFileStatus(Path path) throws IOException {
    java.io.File file = request(path);
    if (!file.exists()) throw new FileNotFoundException(path.toString());
    return status(file);
  }

  @Override public FileStatus[] listStatus(Path path) throws IOException {
    java.io.File folder = request(path);
    if (!folder.isDirectory()) return new FileStatus[] {getFileStatus(path)};
    return java.util.Arrays.stream(folder.listFiles()).map(this::status).toArray(FileStatus[]::new);
  }

  @Override public FSDataInputStream open(Path path, int buffer) throws IOException {
    count(opens, 1);
    java.io.RandomAccessFile file = new java.io.RandomAccessFile(request(path), "r");
    return new FSDataInputStream(new FSInputStream() {
      @Override public void seek(long position) throws IOException {
        if (position >= file.length()) throw new EOFException("Invalid seek offset " + position);
        file.seek(position);
      }
      @Override public int read(long position, byte[] into, int at, int most) throws IOException {
        int read = file.getChannel().read(java.nio.ByteBuffer.wrap(into, at, most), position);
        count(bytes, Math.max(read, 0));
        return read;
      }
      @Override public int read(byte[] into, int at, int most) throws IOException {
        int read = file.read(into, at, most);
        count(bytes, Math.max(read, 0));
        return read;
      }
      @Override public int read() throws IOException { count(bytes, 1); return file.read(); }
      @Override public long getPos() throws IOException { return file.getFilePointer(); }
      @Override public boolean seekToNewSource(long position) { return false; }
      @Override public void close() throws IOException { file.close(); }
    });
  }

  @Override public FSDataOutputStream create(Path path, FsPermission permission, boolean overwrite,
      int buffer, short copies, long blockSize, Progressable progress) throws IOException {
    java.io.File file = request(path);
    if (file.isDirectory() || (file.exists() && !overwrite)) {
      throw new FileAlreadyExistsException(path.toString());
    }
    return new FSDataOutputStream(new java.io.ByteArrayOutputStream() {
      @Override public void close() throws IOException {
        if (file.getPath().contains("/full/")) throw new IOException("Disk quota exceeded");
        file.getParentFile().mkdirs();
        Files.write(file.toPath(), toByteArray());
      }
    }, null);
  }

  @Override public FSDataOutputStream append(Path path, int buffer, Progressable progress) {
    throw new UnsupportedOperationException("Append is not supported");
  }

  @Override public boolean rename(Path from, Path to) {
    java.io.File source = request(from), target = request(to);
    if (target.isDirectory()) target = new java.io.File(target, source.getName());
    return !target.exists() && source.renameTo(target);
  }

  @Override public boolean delete(Path path, boolean recursive) throws IOException {
    java.io.File file = request(path);
    if (!recursive && file.isDirectory() && file.list().length > 0) {
      throw new PathIsNotEmptyDirectoryException(path.toString());
    }
    return file.exists() && FileUtil.fullyDelete(file);
  }

  @Override public boolean mkdirs(Path path, FsPermission permission) {
    java.io.File folder = request(path);
    return folder.mkdirs() || folder.isDirectory();
  }
}
