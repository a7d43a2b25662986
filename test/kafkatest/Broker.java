import java.nio.file.Path;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import kafka.tools.StorageTool;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Utils;

/** Formats and starts a broker in one JVM, prints "ready", and lives as long as its stdin. */
public class Broker {
  public static void main(String[] args) {
    Path folder = Path.of(args[0]);
    // Stdin ends however the parent dies, SIGKILL included.
    new Thread(() -> {
      try {
        System.in.readAllBytes();
        Utils.delete(folder.toFile());
      } catch (Exception e) {
        e.printStackTrace();
      }
      Runtime.getRuntime().halt(0);
    }).start();

    try {
      String config = folder.resolve("server.properties").toString();
      if (!folder.resolve("data").toFile().exists()) {
        StorageTool.execute(new String[] {"format", "-c", config, "--cluster-id=" + Uuid.randomUuid()}, System.err);
      }
      new KafkaRaftServer(KafkaConfig.fromProps(Utils.loadProps(config)), Time.SYSTEM).startup();
      System.out.println("ready");
    } catch (Throwable e) {
      e.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }
}
