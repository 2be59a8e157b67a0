import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.kafka.tools.AclCommand;

/** Runs what kafka-acls.sh runs for each line of a file. One JVM for them all is much quicker. */
class RunAclCommands {
    public static void main(String[] arguments) throws Exception {
        for (String line : Files.readAllLines(Path.of(arguments[0]))) {
            AclCommand.main(line.split(" "));
        }
    }
}
