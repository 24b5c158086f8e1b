<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS transport profile for large images. It must be in force in the process that PUBLISHES them:
    export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/fastdds.xml   (Jazzy)
    export FASTDDS_DEFAULT_PROFILES_FILE=/path/to/fastdds.xml    (Kilted and later)
  The default shared-memory segment is 512 KiB, a tenth of one 2448x2048 frame. This one, 32 MiB, holds six
  of them, or two in colour; every process that uses the profile keeps it in memory. UDP stays, for other hosts.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <!-- A node that misses the first announcements would otherwise wait up to 3 s for the next. -->
      <builtin>
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>500000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
  <!-- A reply is thrown away, and the caller hangs, unless the caller is discovered within this time: 0.1 s by default.
       Keep it short: the node stands still while it waits. -->
  <data_writer profile_name="service">
    <qos><reliability><max_blocking_time><sec>1</sec><nanosec>0</nanosec></max_blocking_time></reliability></qos>
  </data_writer>
</profiles>
