"""The Macy's method on PySpark: distinct pairs, join on user, count, LLR in SQL, top 50 by window.

python spark_cco.py EVENTS.parquet OUT_FOLDER THREADS
"""

import sys

from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as sql

MIN_EVENTS, LINKS, SHUFFLE_PARTITIONS = 3, 50, 8


def x_log_x(x):
    return sql.when(x > 0, x * sql.log(x)).otherwise(0.0)


def entropy(*counts):
    return x_log_x(sum(counts)) - sum(map(x_log_x, counts))


def strongest_links(primary, other, users):
    """Both tables hold distinct (user, item) pairs."""
    targets = other.withColumnRenamed("item", "target")
    pairs = primary.join(targets, "user")
    if other is primary:
        pairs = pairs.where("item != target")
    counted = (
        pairs.groupBy("item", "target")
        .agg(sql.count("*").alias("both"))
        .join(sql.broadcast(primary.groupBy("item").agg(sql.count("*").alias("with_item"))), "item")
        .join(sql.broadcast(targets.groupBy("target").agg(sql.count("*").alias("with_target"))), "target")
    )
    k11 = sql.col("both")
    k12, k21 = sql.col("with_item") - k11, sql.col("with_target") - k11
    k22 = users - k11 - k12 - k21
    llr = 2 * (entropy(k11 + k12, k21 + k22) + entropy(k11 + k21, k12 + k22) - entropy(k11, k12, k21, k22))
    best_first = Window.partitionBy("item").orderBy(sql.desc("llr"))
    scored = counted.select("item", "target", llr.alias("llr"))
    return scored.withColumn("rank", sql.row_number().over(best_first)).where(sql.col("rank") <= LINKS)


def main(events_file, out, threads):
    spark = (
        SparkSession.builder.master(f"local[{threads}]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.driver.memory", "8g")
        .config("spark.ui.enabled", "false")
        .config("spark.sql.shuffle.partitions", SHUFFLE_PARTITIONS)
        .getOrCreate()
    )
    events = spark.read.parquet(events_file)
    buyers = events.where("event = 'buy'").groupBy("user").count().where(sql.col("count") >= MIN_EVENTS)
    buyers = buyers.select("user").cache()
    users = buyers.count()
    pairs = {
        name: events.where(sql.col("event") == name).join(buyers, "user").select("user", "item").distinct().cache()
        for name in ("buy", "view")
    }
    for name, other in pairs.items():
        strongest_links(pairs["buy"], other, users).write.mode("overwrite").parquet(f"{out}/{name}")
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
